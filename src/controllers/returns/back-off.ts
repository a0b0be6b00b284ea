// A return is recorded in the policy's status before its eviction, and the record is removed once the replacement is at
// home. So if the replacement spills again, or the leader dies before it knows, the workload is left alone for a while.
import { DAY_MS } from '../../api/duration.ts';
import { unlessEmpty } from '../../api/equality.ts';
import { timeMs, timestamp } from '../../api/objects.ts';
import { MOST_BACK_OFFS, type Policy, type ReturnBackOff } from '../../api/policy.ts';

const FIRST_MS = 60_000;
const LONGEST_MS = 3_600_000;
/** After this long without another attempt, the earlier ones no longer count. */
const REMEMBERED_MS = DAY_MS;

export const backOffOf = (policy: Policy | undefined, replicaSetUid: string): ReturnBackOff | undefined =>
  policy?.status?.returns?.find(({ uid }) => uid === replicaSetUid);

/** The back-off that holds if the return which is about to begin does not end at home. It doubles with each attempt. */
export function nextBackOff(
  earlier: ReturnBackOff | undefined,
  { name, uid }: { name: string; uid: string },
  returnDelayMs: number,
  nowMs: number,
): ReturnBackOff {
  const attempts = (earlier?.attempts ?? 0) + 1;
  const firstMs = Math.max(FIRST_MS, returnDelayMs);
  const waitMs = Math.min(firstMs * 2 ** (attempts - 1), Math.max(LONGEST_MS, firstMs));
  return { replicaSet: name, uid, attempts, notBefore: timestamp(nowMs + waitMs) };
}

/** The policy with this back-off for the ReplicaSet, or with none. */
export function withBackOff(policy: Policy, uid: string, backOff: ReturnBackOff | undefined, nowMs: number): Policy {
  const others = (policy.status?.returns ?? []).filter(
    (each) => each.uid !== uid && timeMs(each.notBefore) + REMEMBERED_MS > nowMs,
  );
  const returns = unlessEmpty([...others, ...(backOff ? [backOff] : [])].slice(-MOST_BACK_OFFS));
  return { ...policy, status: { ...policy.status, returns } };
}
