/**
 * Returns a function that has an object reconciled after a seeded delay, once for any number of calls meanwhile.
 * The reconciler gets the latest object of that name, and is not called if there is none.
 */
export function reconciling({ server, clock, random }, kind, longestDelayMs, reconcile) {
  const due = new Set();
  return ({ namespace, name }) => {
    const key = `${namespace}/${name}`;
    if (due.has(key)) return;
    due.add(key);
    clock.after(random.between(1, longestDelayMs), () => {
      due.delete(key);
      const object = server.get(kind, { namespace, name });
      if (object) reconcile(object);
    });
  };
}
