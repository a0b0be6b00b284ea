/** One test per case. They all start together, so they must not disturb each other. */
export function concurrently(cases: Record<string, () => Promise<unknown>>): void {
  const started = new Map<string, Promise<unknown>>();
  const start = (title: string) => {
    const running = started.get(title) ?? cases[title]!();
    started.set(title, running);
    return running;
  };
  let all: Promise<unknown> | undefined;
  for (const title of Object.keys(cases)) {
    it(title, async () => {
      all ??= Promise.allSettled(Object.keys(cases).map(start));
      await start(title);
    });
  }
  after(() => all);
}
