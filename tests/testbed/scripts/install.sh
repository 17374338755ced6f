#!/bin/bash
# Unpack the test bed's programs under $TESTBED_TOOLS. No package is installed and no service starts.
# Needs Debian 12 or later (tested on 12) and micromamba.
set -euo pipefail
SUITES="bookworm trixie"
. "$(dirname "$(realpath "$0")")/apt.sh"

# CDI needs containerd 1.7. Trixie's build runs on bookworm's libc; trixie's runc needs a newer one.
private_apt download "containerd/${CONTAINERD_SUITE:-trixie}" \
  {runc,containernetworking-plugins,busybox-static}/bookworm
for deb in *.deb; do dpkg-deb -x "$deb" "$TOOLS/debs"; done
ln -sf "$TOOLS"/debs/{usr/bin/{containerd,containerd-shim-runc-v2,ctr},usr/sbin/runc,bin/busybox} "$TOOLS/bin/"
ln -sfn "$TOOLS/debs/usr/lib/cni" "$TOOLS/cni"

if [[ ! -x $TOOLS/conda/bin/kubelet || ! -x $TOOLS/conda/bin/etcd ]]; then
  micromamba create -qy -p "$TOOLS/conda" --override-channels -c conda-forge \
    kubernetes-{server,node,client}="${K8S_VERSION:-1.34.3}" etcd
fi
ln -sf "$TOOLS"/conda/bin/{etcd,kubelet,kubectl,kube-{apiserver,controller-manager,scheduler}} "$TOOLS/bin/"
"$TOOLS/bin/containerd" --version
"$TOOLS/bin/kubelet" --version
