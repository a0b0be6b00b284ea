/** The longest documented delay is the five minutes for which a nomination stands or a remote is avoided. */
export const PATIENCE_MS = 6.5 * 60_000;
/** Complaints may come and go for this long after the last sign of work, and for the second time in all. */
const LONGEST_IDLE_MS = 20 * 60_000;
const LONGEST_WAIT_MS = 3 * 3_600_000;

/**
 * Lets time pass until `inspect` has no complaint. A complaint is `{ name, subject, message, patienceMs }`, and becomes
 * a violation once it has stood for too long. One with no name only says that work is still under way.
 */
export async function awaitNoComplaint(world, inspect) {
  const startMs = world.clock.nowMs;
  let busyMs = startMs;
  let standing = new Map();
  for (;;) {
    const { nowMs } = world.clock;
    const earlier = standing;
    standing = new Map();
    for (const { name, subject, message, patienceMs = PATIENCE_MS } of await inspect()) {
      const key = `${name} ${subject}`;
      if (!name) busyMs = nowMs;
      if (world.reported.has(key)) continue;
      const sinceMs = earlier.get(key) ?? nowMs;
      if (name && nowMs - sinceMs >= patienceMs) {
        world.reported.add(key);
        world.violate(name, `${subject} ${message}`, [subject]);
      } else standing.set(key, sinceMs);
    }
    if (standing.size === 0) return;
    if (nowMs - busyMs > LONGEST_IDLE_MS || nowMs - startMs > LONGEST_WAIT_MS)
      return world.violate('never-settles', `still going on: ${[...standing.keys()].slice(0, 5).join(', ')}`);
    await world.advance(nowMs - startMs < 60_000 ? 5000 : 15_000);
  }
}
