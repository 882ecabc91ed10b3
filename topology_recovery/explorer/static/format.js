export const count = (value) => value.toLocaleString("en");
export const percent = (share) => `${Math.round(share * 100)}%`;
export const words = (name) => name.replaceAll("_", " ");
export const arrows = (pattern) => pattern.replaceAll("-", " → ");
export const short = (value) => String(Number(value.toPrecision(3)));

export function fixed(value, digits = 2) {
  return value === null || value === undefined
    ? "–"
    : (Number(value.toFixed(digits)) + 0).toFixed(digits);
}

export const signed = (value, digits = 2) => (value > 0 ? "+" : "") + fixed(value, digits);
export const probability = (value) => (value < 0.001 ? "<0.001" : fixed(value, 3));

/** The published sign is before less after, so it is always given in words. */
export function impactWords({ impact, impact_low: low, impact_high: high }) {
  if (impact === null) return "undefined";
  if (low === null || low * high <= 0) return "unclear";
  return impact > 0 ? "worse after" : "better after";
}

/** Up to `most` lines of at most `width` characters. */
export function wrap(text, width, most) {
  const lines = [];
  for (const word of text.split(" ")) {
    if (lines.length && lines.at(-1).length + word.length < width)
      lines[lines.length - 1] += ` ${word}`;
    else lines.push(word);
  }
  const cut = (line, more) => (more || line.length > width ? `${line.slice(0, width - 1)}…` : line);
  return lines
    .slice(0, most)
    .map((line, index) => cut(line, index === most - 1 && lines.length > most));
}
