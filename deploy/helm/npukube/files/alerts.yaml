groups:
  - name: npukube
    rules:
      - alert: NPUFaultUnderPod
        expr: npukube_chip_fault_level{pod_name!=""} >= 2
        labels: {severity: critical}
        annotations:
          summary: Chip {{ $labels.id }} of {{ $labels.node }} has a fault under pod {{ $labels.namespace }}/{{ $labels.pod_name }}
      - alert: NPUFaultStanding
        expr: npukube_chip_fault_age_seconds{level!="NotHandleFault"} > 3600
        labels: {severity: warning}
        annotations:
          summary: Chip {{ $labels.id }} of {{ $labels.node }} has been at {{ $labels.level }} for over an hour
      - alert: NPUNotAnswering
        expr: npu_chip_info_health_status == -1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Chip {{ $labels.id }} of {{ $labels.node }} is hung or off the bus
      - alert: NPUNodeFault
        expr: npukube_node_fault{level!="NotHandleFault"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has fault {{ $labels.code }}: {{ $labels.description }}"
      - alert: NPUAllocationsRefused
        expr: increase(npukube_allocations_total{outcome="refused"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The device plugin on {{ $labels.node }} has refused a pod
      - alert: NPUDaemonLinkDown
        expr: npukube_link_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} on {{ $labels.node }} has a problem with {{ $labels.link }}: see its /readyz"
      - alert: NPUControllerHasNoLeader
        expr: max by (job) (npukube_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} holds its Lease
      - alert: NPUControllerFailing
        expr: npukube_failing_objects > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps retrying {{ $value }} objects of {{ $labels.queue }}: see its log"
      - alert: NPURankTableRefused
        expr: npukube_rank_tables{state="refused"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} jobs cannot have a rank table: see their RankTableRefused events"
      - alert: NPUReporterSilent
        expr: npukube_clusterd_silent_nodes > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.reporter }} has stopped reporting on {{ $value }} nodes"
