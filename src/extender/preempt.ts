import { z } from 'zod';
import { BadRequest } from '../serving/requests.ts';
import { checked, fieldOf } from './protocol.ts';

const byNode = z.record(z.string(), z.looseObject({}));
const podList = z.array(z.object({}));
const count = z.int();

interface MetaVictims {
  Pods: { UID: string }[];
  NumPDBViolations: number;
}

/** The victims that the scheduler proposes on each node: whole pods, or UIDs if it is `nodeCacheCapable`. */
export function readVictims(body: unknown): [node: string, victims: MetaVictims][] {
  const [meta, whole] = [fieldOf(body, 'NodeNameToMetaVictims'), fieldOf(body, 'NodeNameToVictims')];
  const proposed = checked<Record<string, object>>(byNode, meta ?? whole, 'NodeNameToMetaVictims or NodeNameToVictims');
  return Object.entries(proposed).map(([node, victims]) => {
    const pods = checked<unknown[]>(podList, fieldOf(victims, 'Pods') ?? [], `the victims on ${node}`);
    const Pods = pods.map((pod) => {
      const UID = fieldOf(meta ? pod : (fieldOf(pod, 'metadata') ?? {}), 'UID');
      if (typeof UID !== 'string') throw new BadRequest(`a victim on ${node} has no UID`);
      return { UID };
    });
    const NumPDBViolations = checked<number>(
      count,
      fieldOf(victims, 'NumPDBViolations') ?? 0,
      `NumPDBViolations on ${node}`,
    );
    return [node, { Pods, NumPDBViolations }];
  });
}
