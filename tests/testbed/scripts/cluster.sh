#!/bin/bash
# PID 1 of the cluster, started by up.sh: bridge, nodes and control plane. When it dies, everything does.
set -euo pipefail
(($$ == 1)) || { echo "cluster.sh is started by up.sh" >&2; exit 1; }
. "$HERE/lib.sh"
record_pid "$DIR/pid"
write_exec "$DIR"
cd "$DIR"

ip link set lo up
ip link add br0 up type bridge
ip addr add 10.200.0.1/24 dev br0
ip addr add 10.96.0.1/32 dev br0 # the "kubernetes" Service's address: in-cluster clients need no kube-proxy
echo 1 >/proc/sys/net/ipv4/ip_forward
for n in $(seq "$NODES"); do
  mkdir "node$n"
  (enter_child_cgroup "node$n"
   exec unshare --net --mount --uts --ipc --cgroup --pid --kill-child "$HERE/node.sh" "$n") >"node$n/init.log" 2>&1 9<&- &
  wait_for 10 test -s "node$n/pid"
  ip link add "node$n" up master br0 type veth peer name eth0 netns "/proc/$(<"node$n/pid")/ns/net"
  ip route add "10.244.$n.0/24" via "10.200.0.1$n"
done
mount -t proc proc /proc
"$PYTHON" -I -S "$HERE/relay.py" "$DIR/port" --network-fd 9 &
exec 9<&-

mkdir etcd
mount -t tmpfs tmpfs etcd
etcd --data-dir etcd/data --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
  --listen-peer-urls http://127.0.0.1:2380 --heartbeat-interval 50 --election-timeout 250 >etcd.log 2>&1 &
echo '{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
  "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}]}' >audit-policy.json
api_flags=() controllers='*'
if [[ $AUDIT ]]; then
  api_flags+=(--audit-policy-file audit-policy.json --audit-log-path audit.log --audit-log-maxsize 100000)
fi
if [[ $CONTROLLERS ]] && ((NODES == 0)); then
  # Simulated nodes send no heartbeats, and nothing would lift a new node's not-ready taint.
  # The TTL controller would rewrite every node each time the cluster passes one of its sizes.
  api_flags+=(--disable-admission-plugins TaintNodesByCondition)
  controllers+=,-node-lifecycle-controller,-ttl-controller
fi
supervise "$DIR" kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address 10.200.0.1 --secure-port 443 \
  --service-cluster-ip-range 10.96.0.0/16 --tls-cert-file cert.pem --tls-private-key-file key.pem \
  --client-ca-file cert.pem --authorization-mode RBAC --allow-privileged \
  --service-account-issuer https://kubernetes.default.svc --service-account-key-file sa.pem \
  --service-account-signing-key-file sa.pem --kubelet-client-certificate cert.pem --kubelet-client-key key.pem \
  --kubelet-preferred-address-types InternalIP "${api_flags[@]}" &
# Each kubectl takes CPU time from the server that it waits for.
is_ready() { sleep 0.5 && kubectl --kubeconfig kubeconfig.internal --cache-dir cache get --raw /readyz; }
wait_for 110 bash -c ': </dev/tcp/10.200.0.1/443'
wait_for 110 is_ready
touch api-ready
if [[ $SERVICES ]]; then
  # One kube-proxy serves all, here on the nodes' router. It masquerades, so that replies come back this way.
  ip route add 10.96.0.0/16 dev br0
  for key in bridge/bridge-nf-call-iptables ipv4/conf/{all,br0}/send_redirects; do # each is this namespace's own
    if [[ -e /proc/sys/net/$key ]]; then echo 0 >"/proc/sys/net/$key"; fi
  done
  # The zeros keep it from tuning conntrack, whose table size is the whole machine's.
  # No client is in that range, so all are masqueraded: --masquerade-all has no effect on nftables in 1.30.
  supervise "$DIR" kube-proxy --kubeconfig kubeconfig.internal --proxy-mode nftables --cluster-cidr 192.0.2.0/24 \
    --feature-gates NFTablesProxyMode=true \
    --hostname-override node1 --bind-address 10.200.0.1 --oom-score-adj "$(</proc/self/oom_score_adj)" \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0 &
fi
[[ $CONTROLLERS ]] || wait
common=(--kubeconfig kubeconfig.internal --leader-elect=false --secure-port 0)
kube-controller-manager "${common[@]}" --root-ca-file cert.pem --service-account-private-key-file sa.pem \
  --controllers "$controllers" \
  --flex-volume-plugin-dir "$DIR/flexvolume" --kube-api-qps 200 --kube-api-burst 400 >controller-manager.log 2>&1 &
if [[ $SCHEDULER ]]; then echo "$SCHEDULER" >scheduler.json; fi
kube-scheduler "${common[@]}" ${SCHEDULER:+--config scheduler.json} >scheduler.log 2>&1 || touch scheduler-failed
wait
