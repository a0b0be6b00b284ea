import type { RemoteCluster } from '../../api/remote-cluster.ts';
import { readVersion } from '../../cache/credential.ts';
import { ignoring } from '../../kube/errors.ts';
import { ClusterPolicies, Nodes, Policies, RemoteClusters, RuntimeClasses } from '../../kube/kinds.ts';
import { isTunnelled } from '../../translation/relay.ts';
import { APPLY_CRDS } from '../installation.ts';
import { checkDaemonSets } from './daemon-sets.ts';
import { attempt, couldNotRun, ok, problem, warning } from './findings.ts';
import type { Finding, Patient, Result } from './findings.ts';
import { checkKubelet } from './kubelet.ts';
import { checkHomePermissions } from './permissions.ts';
import { judgePlatform } from './platforms.ts';
import { checkPriorities } from './priorities.ts';
import { checkExtender, checkLeader, hasSecondScheduler, judgeReplicas, listReplicas } from './processes.ts';
import { examineRemote, judgeCondition } from './remotes.ts';
import { judgeHomeClasses } from './runtime-classes.ts';
import { checkTunnels } from './tunnels.ts';
import { judgeInstalled, judgeVersion } from './versions.ts';
import { checkAdmissionPolicy, checkNodePolicy, checkPodWebhook, checkPolicyWebhook } from './webhooks.ts';

const HOME = 'home';

async function checkInstall({ home }: Patient): Promise<Result> {
  const { apiVersion } = RemoteClusters;
  const served = await home
    .call<{ resources: { name: string }[] }>({ path: `/apis/${apiVersion}` })
    .catch(ignoring(404));
  const missing = [RemoteClusters, Policies, ClusterPolicies].filter(
    ({ plural }) => !served?.resources.some(({ name }) => name === plural),
  );
  if (missing.length === 0) return ok(`the CRDs serve ${apiVersion}`);
  const message = `there is no CRD for ${missing.map(({ kind }) => kind).join(' or ')}`;
  return problem(message, `choose home with --context, or ${APPLY_CRDS}`);
}

function examineHome(patient: Patient, version: string): Promise<Finding[]>[] {
  const replicas = listReplicas(patient);
  return [
    attempt('install', HOME, () => checkInstall(patient)),
    attempt('version', HOME, async () => [
      judgeVersion(version),
      ...judgeInstalled(await replicas.catch(() => []), version, patient.cliVersion),
    ]),
    attempt('permissions', HOME, async () => checkHomePermissions(patient, await hasSecondScheduler(patient))),
    attempt('replicas', HOME, async () => judgeReplicas(patient, await replicas)),
    attempt('leader', HOME, () => checkLeader(patient)),
    attempt('extender', HOME, () => checkExtender(patient)),
    attempt('webhook', 'pods', () => checkPodWebhook(patient)),
    attempt('webhook', 'policies', () => checkPolicyWebhook(patient)),
    attempt('admission-policy', HOME, () => checkAdmissionPolicy(patient)),
    attempt('admission-policy', 'nodes', () => checkNodePolicy(patient)),
    attempt('daemonset', HOME, () => checkDaemonSets(patient)),
    attempt('platform', HOME, async () => judgePlatform(version, await patient.home.list(Nodes))),
    attempt('priority', HOME, () => checkPriorities(patient)),
    attempt('runtimeclass', HOME, async () => judgeHomeClasses(await patient.home.list(RuntimeClasses))),
  ];
}

async function examineRemotes(patient: Patient): Promise<Finding[]> {
  const about = (subject: string, result: Result): Finding[] => [{ check: 'remote', subject, ...result }];
  let clusters: RemoteCluster[];
  try {
    clusters = (await patient.home.list(RemoteClusters).catch(ignoring(404))) ?? [];
  } catch (error) {
    return about(HOME, couldNotRun(error));
  }
  if (clusters.length === 0) return about(HOME, warning('no remote is registered', 'run "spillway remote add"'));
  const findings = clusters.flatMap((cluster) => {
    const { name } = cluster.metadata;
    return [
      Promise.resolve(about(name, judgeCondition(cluster))),
      examineRemote(patient, cluster).catch((error: unknown) => about(name, couldNotRun(error))),
      attempt('kubelet', name, () => checkKubelet(patient, name)),
    ];
  });
  const tunnelled = clusters.filter(isTunnelled);
  if (tunnelled.length > 0) findings.push(attempt('tunnel', HOME, () => checkTunnels(patient, tunnelled)));
  return (await Promise.all(findings)).flat();
}

/** Runs every check at once. Its only requests are reads, access reviews and dry runs. */
export async function examine(patient: Patient): Promise<Finding[]> {
  let version: string;
  try {
    version = await readVersion(patient.home);
  } catch (error) {
    return [{ check: 'install', subject: HOME, ...couldNotRun(error) }];
  }
  return (await Promise.all([...examineHome(patient, version), examineRemotes(patient)])).flat();
}
