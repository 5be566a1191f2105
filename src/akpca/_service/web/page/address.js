// The address says what is shown, so that it can be passed on, and Back undoes a step.

export const asked = (key) => new URLSearchParams(location.search).get(key);

export const assetAddress = (asset) => `?${new URLSearchParams({ asset })}`;

export const eventAddress = (asset, event) => `?${new URLSearchParams({ asset, event })}`;

/** The present address with these keys changed. An empty one is left out. */
export function addressWith(changes) {
  const address = new URL(location);
  for (const [key, value] of Object.entries(changes)) {
    if (value === "") address.searchParams.delete(key);
    else address.searchParams.set(key, value);
  }
  return address.href;
}
