// Gives a claim at home the data of a remote claim that no volume stands for.
import { unlessEmpty } from '../api/equality.ts';
import {
  CLUSTER_LABEL,
  HOME_LABEL,
  HOME_UID_ANNOTATION,
  POLICY_NAME,
  PROVISIONAL_ANNOTATION,
  REQUESTED_ANNOTATION,
} from '../api/names.ts';
import {
  keyOf,
  namespaceOf,
  uidOf,
  type Claim,
  type Namespace,
  type PersistentVolume,
  type Ref,
} from '../api/objects.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { identify, readCredential, type CredentialRules } from '../cache/credential.ts';
import { wrongCluster } from '../cache/health.ts';
import { KubeClient } from '../kube/client.ts';
import { Claims, Namespaces, PersistentVolumes, Policies, RemoteClusters, StorageClasses } from '../kube/kinds.ts';
import { messageOf } from '../telemetry/logger.ts';
import { asRemoteClaim, type RemoteClaim } from '../translation/claims.ts';
import { takeOverCommand } from '../translation/heartbeats.ts';
import { namespaceOn, ownerLabels, ownerOf } from '../translation/remote-namespace.ts';
import {
  HOME_CLAIM_ANNOTATION,
  namesakeKeyFor,
  namesakeKeyOf,
  TAKEN_OVER_ANNOTATION,
} from '../translation/unowned-claims.ts';
import {
  ADOPTED_ANNOTATION,
  remoteClaimKeyOf,
  requestOf,
  volumeFor,
  volumeNameFor,
  volumeRecordOf,
  whereaboutsOf,
} from '../translation/volumes.ts';
import { requireInstalled } from './installation.ts';
import { waitFor, type Patience } from './waiting.ts';

export interface Adoption extends CredentialRules {
  claim: Required<Ref>;
  /** Spillway's namespace at home. */
  namespace: string;
  /** The remote to look on, and the name of the claim there. Unset: wherever a namesake is. */
  remote?: string;
  from?: string;
}

/** A claim on a remote, in or near the namespace that the policy uses there. */
interface Candidate {
  cluster: RemoteCluster;
  client: KubeClient;
  there: Claim;
  /** The Namespace that it is in, unless the credential covers only that. Its labels say whose the claim is. */
  namespace?: Namespace;
  /** The namespace of that remote in which the claim's pods run. */
  place: string;
}

const describe = ({ cluster, there }: Candidate): string => `${keyOf(there.metadata)} on ${cluster.metadata.name}`;

/** Whether an earlier run of this very command gave the claim that data. */
const isAdopted = ({ metadata }: Claim, { from = metadata.name }: Adoption): boolean =>
  metadata.name === from && metadata.annotations?.[HOME_CLAIM_ANNOTATION] !== undefined;

async function readClaim(home: KubeClient, ref: Required<Ref>, volumes: PersistentVolume[]): Promise<RemoteClaim> {
  const claim = await home.get(Claims, ref);
  if (!claim) throw new Error(`there is no claim ${keyOf(ref)}: create it, or its StatefulSet, first`);
  const classes = await home.list(StorageClasses);
  const volume = (name: string) => volumes.find(({ metadata }) => metadata.name === name);
  const state = asRemoteClaim(claim, { claim: () => claim, volume, classes: () => classes });
  if (!state) throw new Error(`the claim ${keyOf(ref)} is not of a class that Spillway provisions`);
  if (state.problem) {
    const remedy = claim.spec?.volumeName ? ': delete it, and create it again without spec.volumeName' : '';
    throw new Error(`the claim ${keyOf(ref)} cannot adopt data, because ${state.problem}${state.record ? '' : remedy}`);
  }
  return state;
}

async function candidatesOn(
  cluster: RemoteCluster,
  place: string,
  { claim, record }: RemoteClaim,
  { home, adoption, patience }: { home: KubeClient; adoption: Adoption; patience: Patience },
): Promise<Candidate[]> {
  const access = await readCredential({ client: home, namespace: adoption.namespace }, cluster, adoption);
  const client = new KubeClient(access, { timeoutMs: patience.timeoutMs });
  const wrong = wrongCluster(cluster, await identify(client, cluster.spec.namespace));
  if (wrong) throw new Error(wrong.message);
  const isWanted = (there: Claim) => {
    const { name, deletionTimestamp } = there.metadata;
    if (deletionTimestamp) return false;
    if (record && uidOf(there) === record.remoteClaimUid) return true;
    if (adoption.from) return namespaceOf(there) === place && name === adoption.from;
    // A claim that was restored from a snapshot may have nothing of the original but its name.
    if (record) return namespaceOf(there) === place && name === record.remoteClaim;
    return namesakeKeyOf(there) === namesakeKeyFor(claim);
  };
  const claims = await client.list(Claims, { namespace: cluster.spec.namespace || undefined });
  const candidates = claims.filter(isWanted).map(async (there) => {
    const namespace = cluster.spec.namespace ? undefined : await client.get(Namespaces, { name: namespaceOf(there) });
    return { cluster, client, there, namespace, place };
  });
  return Promise.all(candidates);
}

/** Why the claim may not have that data. */
export function objectionTo(candidate: Candidate, { claim }: RemoteClaim, homeId: string, volumes: PersistentVolume[]) {
  const { cluster, there, namespace, place } = candidate;
  const owner = (cluster.spec.namespace ? there : namespace)?.metadata.labels?.[HOME_LABEL];
  if (owner && owner !== homeId)
    return `it belongs to the home ${owner}. If that one is gone, run "${takeOverCommand(cluster.metadata.name, owner)}" first`;
  if (!cluster.spec.namespace && (namespace && ownerOf(namespace, homeId)) !== namespaceOf(claim))
    return `its namespace does not belong to ${namespaceOf(claim)}`;
  if (namespaceOf(there) !== place)
    return `the claim's pods run in the namespace ${place} there, and a claim cannot move. Give the policy that other namespace as its remoteNamespaceName, or have the remote's admin restore the data into ${place}`;
  const holder = volumes.find((volume) => volumeRecordOf(volume)?.remoteClaimUid === uidOf(there));
  if (holder && holder.spec?.claimRef?.uid !== uidOf(claim))
    return `the PersistentVolume ${holder.metadata.name} stands for it. If no claim is bound to that, delete it, which leaves the data`;
  const [wanted, offered] = [claim, there].map(({ spec }) => spec?.volumeMode ?? 'Filesystem');
  if (wanted !== offered) return `its volumeMode is ${offered}, and the claim's is ${wanted}`;
  const lacking = claim.spec?.accessModes?.find((mode) => !there.spec?.accessModes?.includes(mode));
  return lacking && `it lacks the claim's access mode ${lacking}`;
}

function choose(
  candidates: Candidate[],
  state: RemoteClaim,
  homeId: string,
  volumes: PersistentVolume[],
  { from }: Adoption,
): Candidate {
  const { claim, record } = state;
  const objections = candidates.map((candidate) => objectionTo(candidate, state, homeId, volumes));
  const [chosen, ...others] = candidates.filter((_, index) => !objections[index]);
  if (chosen && others.length === 0) return chosen;
  if (chosen) {
    const heading = `several remote claims may hold the data of ${keyOf(claim.metadata)}: choose with --remote and --from`;
    throw new Error([heading, ...[chosen, ...others].map(describe)].join('\n'));
  }
  const lines = candidates.map((candidate, index) => `not ${describe(candidate)}, because ${objections[index]}`);
  const missing = from
    ? `the namespace in which its pods run on a remote has no claim ${from}: "spillway doctor" shows the names of unowned claims`
    : record
      ? `${record.remote} has no claim ${remoteClaimKeyOf(record)}: have its admin restore it, or name another with --from`
      : 'no remote that its policy selects has a claim of an earlier one of that name: name one with --from';
  throw new Error([`found no data for ${keyOf(claim.metadata)}`, ...(lines.length > 0 ? lines : [missing])].join('\n'));
}

/** The remote claim is marked first. Until the volume records it, it is still unowned, and the command can be repeated. */
async function bind(home: KubeClient, homeId: string, state: RemoteClaim, { cluster, client, there }: Candidate) {
  const { claim, record, storageClass } = state;
  const place = { remote: cluster.metadata.name, clusterId: cluster.status?.clusterId ?? '' };
  const metadata = {
    uid: uidOf(there),
    labels: { ...ownerLabels(homeId, namespaceOf(claim)), [CLUSTER_LABEL]: place.remote },
    annotations: {
      [HOME_UID_ANNOTATION]: record?.homeClaimUid ?? uidOf(claim),
      [HOME_CLAIM_ANNOTATION]: claim.metadata.name,
      [PROVISIONAL_ANNOTATION]: null,
      [TAKEN_OVER_ANNOTATION]: null,
    },
  };
  await client.patch(Claims, there.metadata, { metadata });
  const charged = { [REQUESTED_ANNOTATION]: requestOf(there) ?? '0' };
  if (storageClass) {
    const volume = volumeFor(claim, storageClass, there, place);
    const annotations = { ...volume.metadata.annotations, ...charged };
    await home.create(PersistentVolumes, { ...volume, metadata: { ...volume.metadata, annotations } });
    return;
  }
  const annotations = { ...charged, [ADOPTED_ANNOTATION]: JSON.stringify(whereaboutsOf(there, place.clusterId)) };
  const name = claim.spec?.volumeName || volumeNameFor(uidOf(claim));
  await home.patch(PersistentVolumes, { name }, { metadata: { annotations } });
}

/** Returns where the claim's data is, and whether the claim had it already. It deletes nothing. */
export async function adoptVolume(home: KubeClient, adoption: Adoption, patience: Patience) {
  const { namespace } = adoption.claim;
  await requireInstalled(home, RemoteClusters);
  const [homeId, volumes] = [await identify(home), await home.list(PersistentVolumes)];
  const state = await readClaim(home, adoption.claim, volumes);
  const { record } = state;
  if (record && (adoption.remote ?? record.remote) !== record.remote)
    throw new Error(`the claim's volume keeps its pods to ${record.remote}: delete the claim, and create it again`);
  const policy = await home.get(Policies, { namespace, name: POLICY_NAME });
  if (!policy) throw new Error(`the namespace ${namespace} has no policy: run "spillway offload ${namespace}" first`);

  const only = record?.remote ?? adoption.remote;
  // A policy that has only just been applied lists no remote yet.
  const names =
    unlessEmpty(only ? [only] : policy.status?.clusters?.map(({ name }) => name)) ??
    (await home.list(RemoteClusters)).map(({ metadata }) => metadata.name);
  if (names.length === 0) throw new Error('this home has no remote yet: run "spillway remote add" first');
  const lists = names.map(async (name) => {
    const cluster = await home.get(RemoteClusters, { name });
    if (!cluster) throw new Error(`there is no remote "${name}": "spillway status" lists them`);
    const place = namespaceOn(cluster, policy, homeId);
    return candidatesOn(cluster, place, state, { home, adoption, patience }).catch((error: unknown) => {
      throw new Error(
        `cannot read ${name}: ${messageOf(error)}${only ? '' : '. To look on one remote, give --remote'}`,
      );
    });
  });
  const candidates = (await Promise.all(lists)).flat();
  const present = candidates.find(({ there }) => uidOf(there) === record?.remoteClaimUid);
  if (present && !isAdopted(present.there, adoption))
    throw new Error(
      `the claim has a volume already, in ${describe(present)}. For other data, delete the claim and its pods, which may delete that volume, and adopt once the claim is there again`,
    );
  const chosen = choose(present ? [present] : candidates, state, homeId, volumes, adoption);
  if (!present) await bind(home, homeId, state, chosen);
  await waitFor(`the claim ${keyOf(adoption.claim)} to be bound`, patience, async () => {
    const phase = (await home.get(Claims, adoption.claim))?.status?.phase;
    return phase === 'Bound' ? { value: true } : { obstacle: `it is ${phase ?? 'gone'}` };
  });
  return { data: describe(chosen), isNew: !present };
}
