// Loading the parts beside the page, and the addresses of files.

const parts = new Map();
const waiting = new Map();

function receive(key, value) {
  waiting.get(key)(value);
}

function load(key) {
  if (!parts.has(key)) {
    if (parts.size > 100) parts.delete(parts.keys().next().value);
    parts.set(key, new Promise((resolve, reject) => {
      waiting.set(key, resolve);
      const script = document.createElement("script");
      script.src = address(DATA.store, `${key}.js`);
      script.onload = script.onerror = () => {
        script.remove();
        reject(new Error(`${DATA.store}/${key}.js is missing. Reload the page, or run “primitivepose view” again.`));
      };
      document.head.append(script);
    }));
  }
  return parts.get(key);
}

// Joins paths into an address on this disk or server, whatever characters they hold.
function address(...paths) {
  const path = paths.reduce((joined, part) => (part.startsWith("/") ? part : `${joined}/${part}`), ".");
  // Python passes each byte of a name that is not UTF-8 as a lone surrogate.
  const escape = (letter) => /\p{Surrogate}/u.test(letter)
    ? `%${(letter.charCodeAt(0) & 255).toString(16)}` : encodeURIComponent(letter);
  return path.replace(/\/+/g, "/").replace(/[^/]/gu, escape);
}

function bytes(base64) {
  const text = atob(base64), data = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) data[at] = text.charCodeAt(at);
  return new DataView(data.buffer);
}

async function frameAt(position) {
  const chunk = await load(DATA.chunks[Math.floor(position / DATA.perChunk)]);
  const frame = chunk.frames[position % DATA.perChunk];
  chunk.tables ??= { truth: bytes(chunk.truth), predicted: bytes(chunk.predicted) };
  const boxes = ["truth", "predicted"].flatMap((side) => {
    const [first, count] = frame[side] ?? [0, 0];
    return Array.from({ length: count }, (_, at) => readBox(chunk, side, first + at));
  });
  return { ...frame, position, boxes, drawn: DATA.drawn[position] };
}
