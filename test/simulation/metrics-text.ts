/** The samples in the answer to a scrape, each as `{ name, labels, value }`. Names lose the prefix `spillway_`. */
export function samplesIn(text) {
  return [...text.matchAll(/^spillway_(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = '', value]) => ({
    name,
    labels: Object.fromEntries([...labels.matchAll(/(\w+)="([^"]*)"/g)].map(([, key, label]) => [key, label])),
    value: Number(value),
  }));
}
