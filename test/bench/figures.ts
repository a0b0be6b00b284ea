export function quantile(values: number[], share: number): number {
  const sorted = values.toSorted((first, second) => first - second);
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * share))]!;
}

export const median = (values: number[]) => quantile(values, 0.5);

export const round = (value: number) => Number(value.toPrecision(3));

/** Runs every arm once a round, starting each round one arm further on, so that drift favours none. */
export async function interleave<Name extends string, Result>(
  rounds: number,
  arms: Record<Name, () => Promise<Result>>,
) {
  const names = Object.keys(arms) as Name[];
  const results: Record<Name, Result>[] = [];
  for (let turn = 0; turn < rounds; turn++) {
    const result = {} as Record<Name, Result>;
    for (const index of names.keys()) {
      const name = names[(turn + index) % names.length]!;
      result[name] = await arms[name]();
    }
    console.error(
      `  round ${turn + 1}: ${JSON.stringify(result, (_, value) => (typeof value === 'number' ? round(value) : value))}`,
    );
    results.push(result);
  }
  return results;
}

/** Prints the median of the rounds' ratios, with the medians of both sides. */
export function reportRatio(
  what: string,
  unit: string,
  target: string,
  pairs: [ours: number, baseline: number][],
): void {
  const ratios = pairs.map(([ours, baseline]) => ours / baseline);
  const [ours, baseline] = [0, 1].map((side) => round(median(pairs.map((pair) => pair[side]!))));
  const range = `${round(Math.min(...ratios))} to ${round(Math.max(...ratios))}`;
  console.log(
    `${what}: ${round(median(ratios))} times (${ours} against ${baseline} ${unit}; ${pairs.length} rounds, ${range}; target: ${target})`,
  );
}
