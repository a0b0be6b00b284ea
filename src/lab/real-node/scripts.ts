import { SETTINGS_DIR } from './settings.ts';

// Values reach these scripts as variables and arguments, never as text. CGROUPS holds a mount point and a folder a line,
// and PEERS the range and the address of each other node on the network namespace SWITCH.

/** On the host: joins the node's cgroups, and becomes the parent of its namespaces. Its death ends all within. */
export const ENTER = `
echo "$CGROUPS" | while read -r _ dir; do
  if [ -e "$dir/cpuset.effective_cpus" ]; then
    cat "$dir/../cpuset.cpus" > "$dir/cpuset.cpus"
    cat "$dir/../cpuset.mems" > "$dir/cpuset.mems"
  fi
  # After a crash, version 2 takes no process into a cgroup that still has children.
  find "$dir" -mindepth 1 -depth -type d -delete
  if [ -e "$dir/cgroup.subtree_control" ]; then
    for controller in $(cat "$dir/cgroup.subtree_control"); do echo "-$controller" > "$dir/cgroup.subtree_control"; done
  fi
  echo $$ > "$dir/cgroup.procs"
done
exec 9< /proc/self/ns/net
if [ -n "$SWITCH" ]; then exec 8< "/run/netns/$SWITCH"; fi
exec unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child --mount-proc sh -eu "$SETTINGS/boot.sh" "$@"
`;

/** The node's first process. Its arguments are the image archives to import. */
export const BOOT = `
exec 3>> "$CONTAINERD_LOG" 4>> "$KUBELET_LOG"
if [ -n "$KUBE_PROXY_LOG" ]; then exec 5>> "$KUBE_PROXY_LOG"; fi
if [ -n "$COREDNS" ]; then exec 6>> "$COREDNS_LOG"; fi

echo "$CGROUPS" | while read -r mount_point dir; do mount -n --bind "$dir" "$mount_point"; done
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  mkdir /sys/fs/cgroup/init
  echo 1 > /sys/fs/cgroup/init/cgroup.procs
  for controller in $(cat /sys/fs/cgroup/cgroup.controllers); do
    echo "+$controller" > /sys/fs/cgroup/cgroup.subtree_control
  done
fi

# The lab's files may lie under the folders that are about to be covered, so they are gathered in the new /run first.
run=$(realpath "$SETTINGS/../run")
mkdir -p "$run"
mount -n -t tmpfs -o mode=755 tmpfs "$run"
mkdir -p "$run/lab/settings" "$run/lab/bin" "$run/lab/images"
mount -n --bind "$SETTINGS" "$run/lab/settings"
cover() { touch "$2"; mount -n --bind "$1" "$2"; }
cover "$BIN/kubelet" "$run/lab/bin/kubelet"
if [ -n "$KUBE_PROXY_LOG" ]; then cover "$BIN/kube-proxy" "$run/lab/bin/kube-proxy"; fi
if [ -n "$COREDNS" ]; then cover "$COREDNS" "$run/lab/bin/coredns"; fi
count=0
for archive; do cover "$archive" "$run/lab/images/$((count += 1))"; done
mount -n --move "$run" /run
mount -n -t tmpfs -o mode=755 tmpfs /var/lib
mount -n -t tmpfs -o mode=755 tmpfs /var/log

# The kubelet insists on these values, which belong to the whole host. It is shown files instead.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \\
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run/lab)
  echo "\${setting#*=}" > "$file"
  mount -n --bind "$file" "/proc/sys/\${setting%=*}"
done
mount -n --make-rshared /

host_ip() { nsenter --net=/proc/self/fd/9 ip "$@"; }
hostname "$NODE_NAME"
ip link set lo up
ip link add eth0 type veth peer name "$LINK" netns /proc/self/fd/9
ip address add "$NODE_ADDRESS/30" dev eth0
ip link set eth0 up
ip route add "$SERVICE_RANGE" dev eth0
host_ip address add "$HOST_ADDRESS/30" dev "$LINK"
host_ip link set "$LINK" addrgenmode none
host_ip link set "$LINK" up
if [ -n "$POD_RANGE" ]; then host_ip route add "$POD_RANGE" via "$NODE_ADDRESS"; fi
exec 9<&-
if [ -n "$SWITCH" ]; then
  ip link add eth1 type veth peer name "$LINK" netns /proc/self/fd/8
  nsenter --net=/proc/self/fd/8 ip link set "$LINK" master switch up
  exec 8<&-
  ip address add "$NODE_ADDRESS/32" dev eth1
  ip link set eth1 up
  echo "$PEERS" | while read -r range address; do ip route add "$range" via "$address" dev eth1 onlink; done
fi
echo 1 > /proc/sys/net/ipv4/ip_forward

keep_running() { while :; do "$@" 3>&- 4>&- 5>&- 6>&- || echo "$1 exited with code $?"; sleep 1; done; }
cd ${SETTINGS_DIR}
keep_running containerd --config containerd.toml >&3 2>&3 &
for _ in $(seq 100); do [ -S /run/containerd/containerd.sock ] || sleep 0.1; done
count=0
for archive; do
  echo "Importing $archive"
  ctr --namespace k8s.io images import "/run/lab/images/$((count += 1))"
done
# The kubelet counts a container that it has created but not yet started as dead. If it kept only one of those, its
# garbage collection would now and then remove the previous container, and with it the pod's lastState.
keep_running /run/lab/bin/kubelet --config kubelet.json --kubeconfig kubeconfig --node-ip "$NODE_ADDRESS" \\
  --maximum-dead-containers-per-container 2 >&4 2>&4 &
if [ -n "$KUBE_PROXY_LOG" ]; then keep_running /run/lab/bin/kube-proxy --config kube-proxy.json >&5 2>&5 & fi
if [ -n "$COREDNS" ]; then keep_running /run/lab/bin/coredns -conf Corefile >&6 2>&6 & fi
wait
`;

/** On the host: removes what outlives a node's processes. */
export const SWEEP = `
echo "$CGROUPS" | while read -r _ dir; do
  for _ in $(seq 300); do
    find "$dir" -depth -type d -delete
    [ -d "$dir" ] || break
    sleep 0.1
  done
done
# The kernel would remove it too, but only some time later.
ip link delete "$LINK"
ip route delete unreachable "$RANGE"
`;
