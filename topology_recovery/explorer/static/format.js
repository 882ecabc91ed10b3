// Numbers and names as they are shown.
/** @import { Pattern } from "./answers.js" */
import { last } from "./arrays.js";

/** @param {number} value */
export const count = (value) => value.toLocaleString("en");

/** @param {number} share */
export const percent = (share) => `${Math.round(share * 100)}%`;

/** @param {string} name */
export const words = (name) => name.replaceAll("_", " ");

/** @param {string} pattern */
export const arrows = (pattern) => pattern.replaceAll("-", " → ");

/**
 * To three significant digits.
 * @param {number} value
 */
export const short = (value) => String(Number(value.toPrecision(3)));

/** @param {number | null | undefined} value */
export function fixed(value, digits = 2) {
  if (value === null || value === undefined) return "–";
  return Number(value.toFixed(digits)).toFixed(digits); // rounded first, or -0.001 gives "-0.00"
}

/** @param {number | null | undefined} value */
export const signed = (value, digits = 2) => (value && value > 0 ? "+" : "") + fixed(value, digits);

/** @param {number} value */
export const probability = (value) => (value < 0.001 ? "<0.001" : fixed(value, 3));

/**
 * The published sign is before less after, so it is always given in words.
 * @param {Pattern} pattern
 */
export function impactWords({ impact, impact_low: low, impact_high: high }) {
  if (impact === null) return "undefined";
  if (low === null || high === null || low * high <= 0) return "unclear";
  return impact > 0 ? "worse after" : "better after";
}

/**
 * Up to `maxLines` lines of at most `width` characters.
 * @type {(text: string, width: number, maxLines: number) => string[]}
 */
export function wrap(text, width, maxLines) {
  /** @type {string[]} */
  const lines = [];
  for (const word of text.split(" ")) {
    const fits = lines.length > 0 && last(lines).length + word.length < width;
    lines.push(fits ? `${lines.pop()} ${word}` : word);
  }
  return lines.slice(0, maxLines).map((line, index) => {
    const textGoesOn = index === maxLines - 1 && lines.length > maxLines;
    return textGoesOn || line.length > width ? `${line.slice(0, width - 1)}…` : line;
  });
}
