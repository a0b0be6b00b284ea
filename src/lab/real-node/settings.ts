import { SANDBOX_IMAGE } from './image.ts';
import type { NodeNetwork } from './network.ts';
import { CNI_DIR } from './requirements.ts';

/** Where the node sees the folder that holds these files. */
export const SETTINGS_DIR = '/run/lab/settings';

const CONTAINERD = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${SANDBOX_IMAGE}"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "${CNI_DIR}"
conf_dir = "${SETTINGS_DIR}/cni"
`;

export const CLUSTER_DOMAIN = 'cluster.local';

/** It forwards nothing, since a node has no route out of the lab. */
const corefile = ({ nodeAddress }: NodeNetwork) => `.:53 {
  bind ${nodeAddress}
  errors
  kubernetes ${CLUSTER_DOMAIN} in-addr.arpa {
    kubeconfig ${SETTINGS_DIR}/kubeconfig
    pods insecure
  }
}
`;

const kubelet = ({ nodeAddress }: NodeNetwork, hasDns: boolean) => ({
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  address: nodeAddress,
  authentication: { x509: { clientCAFile: `${SETTINGS_DIR}/ca.crt` } },
  containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
  cgroupDriver: 'cgroupfs',
  enforceNodeAllocatable: [],
  oomScoreAdj: 0,
  failSwapOn: false,
  makeIPTablesUtilChains: false,
  // Without this, the kubelet would set the host's sysctls.
  protectKernelDefaults: true,
  resolvConf: '',
  ...(hasDns && { clusterDNS: [nodeAddress], clusterDomain: CLUSTER_DOMAIN }),
  volumePluginDir: '/var/lib/kubelet/volume-plugins',
  // An image that was collected could not be pulled again.
  imageGCHighThresholdPercent: 100,
  evictionHard: { 'memory.available': '0%' },
  // How soon a container sees an edited ConfigMap or Secret. The default is a minute.
  syncFrequency: '2s',
  nodeStatusUpdateFrequency: '2s',
});

const kubeProxy = ({ podRange }: NodeNetwork) => ({
  apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
  kind: 'KubeProxyConfiguration',
  clientConnection: { kubeconfig: `${SETTINGS_DIR}/kubeconfig` },
  mode: 'nftables',
  clusterCIDR: podRange,
  oomScoreAdj: 0,
  // Zero leaves the host's settings alone.
  conntrack: { maxPerCore: 0, min: 0, tcpEstablishedTimeout: '0s', tcpCloseWaitTimeout: '0s' },
});

/** All of a pod's traffic is routed by its node, so a call to a Service keeps its source address, as in most clusters. */
const podNetwork = ({ podRange }: NodeNetwork) => ({
  cniVersion: '1.0.0',
  name: 'lab',
  plugins: [
    {
      type: 'ptp',
      ipam: { type: 'host-local', ranges: [[{ subnet: podRange }]], routes: [{ dst: '0.0.0.0/0' }] },
    },
  ],
});

/** The configuration of a node's programs, by file name. */
export function settingsFiles(network: NodeNetwork, hasDns: boolean): Record<string, string> {
  return {
    'containerd.toml': CONTAINERD,
    'kubelet.json': JSON.stringify(kubelet(network, hasDns)),
    Corefile: corefile(network),
    'kube-proxy.json': JSON.stringify(kubeProxy(network)),
    'cni/lab.conflist': JSON.stringify(podNetwork(network)),
  };
}
