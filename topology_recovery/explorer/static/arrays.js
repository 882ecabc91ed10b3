// Sums, ranges and quantiles, and taking an item that must be there.
/** @import { Range } from "./types.js" */

/**
 * For a lookup that only a fault in the explorer could leave empty.
 * @template Value
 * @param {Value | null | undefined} value
 */
export function required(value) {
  if (value === null || value === undefined) throw new Error("The page lacks a part of its data.");
  return value;
}

/** @type {<Item>(items: Item[]) => Item} */
export const last = (items) => required(items.at(-1));

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/**
 * From Infinity to -Infinity if there are no values.
 * @param {Iterable<number>} values
 * @returns {Range}
 */
export function extent(values) {
  let low = Infinity;
  let high = -Infinity;
  for (const value of values) {
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return [low, high];
}

/** @type {(value: number, range: Range) => number} */
export const clamp = (value, [low, high]) => Math.min(Math.max(value, low), high);

/** @type {(sorted: ArrayLike<number>, share: number) => number} */
export function quantile(sorted, share) {
  const rank = share * (sorted.length - 1);
  const below = Math.floor(rank);
  return sorted[below] + (sorted[Math.ceil(rank)] - sorted[below]) * (rank - below);
}
