// Reads what _packing.py writes.

const NEWLINE = 10;
const BYTES = 8;

export async function unpack(text) {
  const letters = atob(text);
  const deflated = new Uint8Array(letters.length);
  for (let i = 0; i < letters.length; i++) deflated[i] = letters.charCodeAt(i);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());

  const jsonEnd = bytes.indexOf(NEWLINE);
  const numbers = interleaved(bytes.subarray(jsonEnd + 1));
  return withArrays(JSON.parse(new TextDecoder().decode(bytes.subarray(0, jsonEnd))), numbers);
}

function interleaved(planes) {
  const count = planes.length / BYTES;
  const bytes = new Uint8Array(planes.length);
  for (let plane = 0; plane < BYTES; plane++) {
    for (let i = 0; i < count; i++) bytes[i * BYTES + plane] = planes[plane * count + i];
  }
  return new Float64Array(bytes.buffer);
}

function withArrays(tree, numbers) {
  if (tree.numbers) return numbers.subarray(...tree.numbers);
  for (const key in tree) {
    if (tree[key] && typeof tree[key] === "object") tree[key] = withArrays(tree[key], numbers);
  }
  return tree;
}
