const MAGIC_BYTES = 4;

/** The length-delimited fields of a protobuf message, by number. Kubernetes uses only those and varints. */
function fieldsOf(message: Buffer = Buffer.alloc(0)): Buffer[][] {
  const fields: Buffer[][] = [];
  let at = 0;
  const varint = () => {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = message.readUInt8(at++);
      value += (byte % 128) * scale;
      if (byte < 128) return value;
    }
  };
  while (at < message.length) {
    const [tag, value] = [varint(), varint()];
    if (tag % 8 === 2) (fields[tag >> 3] ??= []).push(message.subarray(at, (at += value)));
  }
  return fields;
}

const textOf = (field: Buffer[] | undefined) => field?.[0]?.toString() ?? '';

/** Reads a pod as etcd holds it. The numbers are those of k8s.io/api's generated.proto. */
export function readStoredPod(value: Buffer) {
  const pod = fieldsOf(fieldsOf(value.subarray(MAGIC_BYTES))[2]?.[0]);
  const [metadata, spec, status] = [fieldsOf(pod[1]?.[0]), fieldsOf(pod[2]?.[0]), fieldsOf(pod[3]?.[0])];
  const annotations = new Map(metadata[12]?.map(fieldsOf).map((entry) => [textOf(entry[1]), textOf(entry[2])]));
  const conditions = new Map(status[2]?.map(fieldsOf).map((condition) => [textOf(condition[1]), condition]));
  const ifTrue = (type: string) => (textOf(conditions.get(type)?.[2]) === 'True' ? conditions.get(type) : undefined);
  return {
    name: textOf(metadata[1]),
    generateName: textOf(metadata[2]),
    namespace: textOf(metadata[3]),
    uid: textOf(metadata[5]),
    isDeleted: metadata[9] !== undefined,
    homeUid: annotations.get('spillway.dev/home-uid'),
    nodeName: textOf(spec[10]),
    isGated: spec[38] !== undefined,
    phase: textOf(status[1]),
    message: textOf(status[3]),
    isPlaced: ifTrue('spillway.dev/GangPlaced') !== undefined,
    nominatedOn: textOf(ifTrue('spillway.dev/Nominated')?.[6])?.split('/')[0],
    isPreempted: textOf(ifTrue('DisruptionTarget')?.[5]) === 'PreemptionBySpillway',
  };
}

export type StoredPod = ReturnType<typeof readStoredPod>;
