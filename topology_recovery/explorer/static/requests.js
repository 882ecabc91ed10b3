// Asking the server, and keeping its answers.
/** @import { Answers } from "./answers.js" */
import { currentState } from "./state.js";

/** @typedef {Record<string, string | undefined>} Query */

/**
 * Of a route of the release in view.
 * @param {string} route
 * @param {Query} query
 */
export function address(route, query = {}) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) parameters.set(name, value);
  }
  return `api/${encodeURIComponent(currentState().release ?? "")}/${route}?${parameters}`;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {Response} response */
async function refusal(response) {
  if (response.headers.get("Content-Type")?.startsWith("text/plain")) return response.text();
  const { detail } = await response.json().catch(() => ({}));
  return typeof detail === "string" ? detail : `The explorer refused this (${response.status}).`;
}

/**
 * @template Answer
 * @param {string} url
 * @param {RequestInit} [options]
 * @returns {Promise<Answer>}
 */
export async function request(url, options) {
  const response = await fetch(url, options);
  if (!response.ok) throw new Error(await refusal(response));
  return response.json();
}

/** @type {Map<string, Promise<unknown>>} */
const answers = new Map();

export const forgetAnswers = () => answers.clear();

/**
 * A release never changes, so each answer is asked for once while it is served.
 * @template {keyof Answers} Route
 * @param {Route} route
 * @param {Query} [query]
 */
export async function load(route, query) {
  const url = address(route, query);
  if (!answers.has(url)) answers.set(url, request(url));
  try {
    return /** @type {Answers[Route]} */ (await answers.get(url));
  } catch (error) {
    answers.delete(url);
    throw error;
  }
}
