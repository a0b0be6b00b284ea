import { allContainersOf, type Container, type Pod } from '../../api/objects.ts';

const CAPABILITIES = new Set(
  'AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT'.split(
    ' ',
  ),
);
const SELINUX_TYPES = new Set(['', 'container_t', 'container_init_t', 'container_kvm_t', 'container_engine_t']);
const SYSCTLS = new Set([
  'kernel.shm_rmid_forced',
  ...[
    'ip_local_port_range',
    'ip_local_reserved_ports',
    'ip_unprivileged_port_start',
    'ping_group_range',
    'tcp_syncookies',
    'tcp_fin_timeout',
    'tcp_keepalive_time',
    'tcp_keepalive_intvl',
    'tcp_keepalive_probes',
    'tcp_rmem',
    'tcp_wmem',
  ].map((name) => `net.ipv4.${name}`),
]);

type Shared = Pick<
  NonNullable<Container['securityContext']>,
  'windowsOptions' | 'seLinuxOptions' | 'seccompProfile' | 'appArmorProfile'
>;

function inSecurityContext(context: Shared | undefined): string | undefined {
  if (!context) return undefined;
  const { type, user, role } = context.seLinuxOptions ?? {};
  if (!SELINUX_TYPES.has(type ?? '') || user || role) return 'securityContext.seLinuxOptions';
  if (context.windowsOptions?.hostProcess) return 'securityContext.windowsOptions.hostProcess';
  if (context.seccompProfile?.type === 'Unconfined') return 'securityContext.seccompProfile';
  if (context.appArmorProfile?.type === 'Unconfined') return 'securityContext.appArmorProfile';
  return undefined;
}

function inContainer(container: Container): string | undefined {
  const { securityContext: context, ports, lifecycle, livenessProbe, readinessProbe, startupProbe } = container;
  if (context?.privileged) return 'securityContext.privileged';
  if (context?.capabilities?.add?.some((name) => !CAPABILITIES.has(name))) return 'securityContext.capabilities.add';
  if (context?.procMount && context.procMount !== 'Default') return 'securityContext.procMount';
  if (ports?.some((port) => port.hostPort)) return 'ports.hostPort';
  const handlers = [livenessProbe, readinessProbe, startupProbe, lifecycle?.postStart, lifecycle?.preStop];
  if (handlers.some((handler) => handler?.httpGet?.host || handler?.tcpSocket?.host))
    return 'the host of a probe or hook';
  return inSecurityContext(context);
}

/** The first field that the Baseline Pod Security Standard forbids. */
export function beyondBaseline({ metadata, spec }: Pod): string | undefined {
  const hostField = (['hostNetwork', 'hostPID', 'hostIPC'] as const).find((field) => spec[field]);
  if (hostField) return `spec.${hostField}`;
  const hostPath = spec.volumes?.find((volume) => volume.hostPath);
  if (hostPath) return `spec.volumes[${hostPath.name}].hostPath`;
  if (spec.securityContext?.sysctls?.some(({ name }) => !SYSCTLS.has(name))) return 'spec.securityContext.sysctls';
  const podField = inSecurityContext(spec.securityContext);
  if (podField) return `spec.${podField}`;
  for (const container of allContainersOf(spec)) {
    const field = inContainer(container);
    if (field) return `${field} in container ${container.name}`;
  }
  const profile = Object.entries(metadata.annotations ?? {}).find(
    ([key, value]) =>
      key.startsWith('container.apparmor.security.beta.kubernetes.io/') &&
      !/^(runtime\/default$|localhost\/|$)/.test(value),
  );
  return profile && `the annotation ${profile[0]}`;
}
