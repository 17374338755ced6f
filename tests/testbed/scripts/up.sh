#!/bin/bash
# up.sh NODES DIR: start a real Kubernetes cluster inside private namespaces; print its kubeconfig's path.
#   DIR/nodeN/exec COMMAND...   runs a command on node N (ctr and kubectl are on its PATH)
#   TESTBED_TOOLS               where install.sh put the programs
#   TESTBED_CONTROLLERS         set to the empty string for no kube-controller-manager and no kube-scheduler
#   TESTBED_SCHEDULER           a KubeSchedulerConfiguration, whose kubeconfig is DIR/kubeconfig.internal
#   TESTBED_SERVICES            not empty: run kube-proxy
#   TESTBED_AUDIT               set to the empty string for no audit log
#   TESTBED_OWNER               a PID: the cluster ends when that process does
#   TESTBED_PYTHON              the interpreter for relay.py
#   TESTBED_SHARE               colon-separated host directories to bind into every node, writable
set -euo pipefail
die() { echo "up.sh: $*" >&2; exit 1; }
[[ $# == 2 && $1 =~ ^[0-9]$ ]] || die "usage: up.sh NODES(0-9) DIR"
NODES=$1 DIR=$(realpath -m "$2") HERE=$(dirname "$(realpath "$0")")
TOOLS=$(realpath -m "${TESTBED_TOOLS:?}") CONTROLLERS=${TESTBED_CONTROLLERS-yes}
PYTHON=${TESTBED_PYTHON:-$(command -v python3)}
PATH=$TOOLS/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
. "$HERE/lib.sh"
((EUID == 0)) || die "needs root"
[[ -x $TOOLS/bin/kubelet ]] || die "no kubelet under $TOOLS: run install.sh or set TESTBED_TOOLS"
[[ -d /sys/fs/cgroup/memory ]] || die "needs cgroup v1 or hybrid"
[[ $DIR =~ ^[[:alnum:]/._-]+$ ]] || die "DIR may hold only letters, digits and / . _ -"
[[ -z $(ls -A "$DIR" 2>/dev/null) ]] || die "$DIR is not empty"
mkdir -p "$DIR"
chmod 700 "$DIR"
cd "$DIR"
CGROUP=testbed-$$
own_cgroups | while read -r _ parent; do echo "$parent/$CGROUP"; done >cgroups
trap '"$HERE/down.sh" --keep "$DIR"' EXIT

# One throwaway certificate is the CA, the server's certificate and the admin's.
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -keyout key.pem -out cert.pem \
  -subj /O=system:masters/CN=admin -addext "subjectAltName=IP:127.0.0.1,IP:10.200.0.1,IP:10.96.0.1" 2>/dev/null
openssl genrsa -out sa.pem 2048 2>/dev/null
kubeconfig() {
  cat <<EOF
apiVersion: v1
kind: Config
current-context: testbed
contexts: [{name: testbed, context: {cluster: testbed, user: admin}}]
clusters: [{name: testbed, cluster: {server: "$1", certificate-authority: $DIR/cert.pem}}]
users: [{name: admin, user: {client-certificate: $DIR/cert.pem, client-key: $DIR/key.pem}}]
EOF
}
kubeconfig https://10.200.0.1 >kubeconfig.internal

# localhost/pause:test and localhost/busybox:test, as one docker-archive.
mkdir -p image/root/{bin,tmp,etc}
cp "$TOOLS/bin/busybox" image/root/bin/
for applet in $(busybox --list | grep -vx busybox); do ln -s busybox "image/root/bin/$applet"; done
chmod 1777 image/root/tmp
tar -C image/root -cf image/layer.tar .
image_config() {
  printf '{"os":"linux","architecture":"%s","config":{"Env":["PATH=/bin","LD_LIBRARY_PATH=/from/the/image"],"Cmd":%s},' "$(dpkg --print-architecture)" "$1"
  printf '"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' "$(sha256sum <image/layer.tar | cut -c-64)"
}
image_config '["sleep","inf"]' >image/pause.json
image_config '["sh"]' >image/busybox.json
echo '[{"Config":"pause.json","RepoTags":["localhost/pause:test"],"Layers":["layer.tar"]},
  {"Config":"busybox.json","RepoTags":["localhost/busybox:test"],"Layers":["layer.tar"]}]' >image/manifest.json
tar -C image -cf images.tar manifest.json pause.json busybox.json layer.tar
rm -r image

# The outer shell outlives the cluster's init only to remove the cgroups. env -i drops proxy settings.
env -i PATH="$PATH" DIR="$DIR" HERE="$HERE" TOOLS="$TOOLS" NODES="$NODES" PYTHON="$PYTHON" CGROUP="$CGROUP" GOGC="${GOGC:-100}" \
  SCHEDULER="${TESTBED_SCHEDULER:-}" SERVICES="${TESTBED_SERVICES:-}" AUDIT="${TESTBED_AUDIT-yes}" \
  CONTROLLERS="$CONTROLLERS" SHARE="${TESTBED_SHARE:-}" setsid bash -c '. "$HERE/lib.sh"
  (set -e; enter_child_cgroup "$CGROUP"
   exec unshare --net --mount --uts --ipc --pid --kill-child "$HERE/cluster.sh" "$DIR" 9</proc/self/ns/net)
  remove_cgroups' </dev/null >init.log 2>&1 &

# An owner that is killed cannot call down.sh itself.
if [[ ${TESTBED_OWNER:-} ]]; then
  setsid bash -c 'while sleep 1 && [[ -d $1 ]]; do [[ -d /proc/$2 ]] || exec "$3/down.sh" "$4"; done' \
    - "$(head -n1 cgroups)" "$TESTBED_OWNER" "$HERE" "$DIR" </dev/null >/dev/null 2>&1 &
fi

wait_for 20 test -s port
kubeconfig "https://127.0.0.1:$(<port)" >kubeconfig
k() { sleep 0.3 && kubectl --kubeconfig "$DIR/kubeconfig" --cache-dir "$DIR/cache" --request-timeout 5s "$@"; }
schedulable() { [[ $(k get node "$1" -o 'jsonpath={.spec.taints}{.status.conditions[?(@.type=="Ready")].status}') == True ]]; }
wait_for 120 test -e api-ready
if [[ $CONTROLLERS ]]; then
  wait_for 60 k -n default get serviceaccount/default configmap/kube-root-ca.crt
else
  wait_for 60 k -n default create serviceaccount default # pods are refused without it
fi
for n in $(seq "$NODES"); do wait_for 60 schedulable "node$n"; done
if [[ ${TESTBED_SERVICES:-} ]]; then wait_for 60 ./exec nft list chain ip kube-proxy services; fi
if [[ -e scheduler-failed ]]; then die "kube-scheduler: $(tail -n 3 scheduler.log)"; fi
trap - EXIT
echo "$DIR/kubeconfig"
