// Loading the parts beside the page, and the addresses of files.

const parts = new Map();
const waiting = new Map();

function receive(name, value) {
  waiting.get(name)(value);
}

function load(name) {
  if (!parts.has(name)) {
    if (parts.size > 100) parts.delete(parts.keys().next().value);
    parts.set(name, new Promise((resolve, reject) => {
      waiting.set(name, resolve);
      const script = document.createElement("script");
      script.src = address(DATA.store, name);
      script.onload = script.onerror = () => {
        script.remove();
        reject(new Error(`${DATA.store}/${name} is missing. Reload the page, or run “primitivepose view” again.`));
      };
      document.head.append(script);
    }));
  }
  return parts.get(name);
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
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(base64);
  const text = atob(base64), data = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) data[at] = text.charCodeAt(at);
  return data;
}

// A column of the whole set: its distinct values in rising order, and each row's index among them.
async function column(name) {
  const part = await load(name), type = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array }[part.width];
  if (typeof part.codes === "string") part.codes = new type(bytes(part.codes).buffer);
  return part;
}
