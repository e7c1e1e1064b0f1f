// SPDX-License-Identifier: MIT
// What html_data.c and the agent write for the page.

/** @typedef {string} Metric net, total, exclusive, count, or the name of an optional one */
/** @typedef {[string, number]} Blame what it was, and nanoseconds */
/** @typedef {[number, number, number, number, string?]} BriefCall path, start in milliseconds, nanoseconds, thread, id */
/**
 * @typedef {object} Slice
 * @property {number} startMillis
 * @property {number} endMillis
 * @property {number} gapMillis the part of that time which no window covers
 * @property {number} windows
 * @property {number[]} entries
 * @property {[number, string, number][]} blames path, what it was, nanoseconds
 * @property {BriefCall[]} calls
 */
/**
 * @typedef {object} Call
 * @property {number} path
 * @property {number} nanos
 * @property {number} startMillis
 * @property {number} tid
 * @property {boolean} open
 * @property {string} text
 * @property {string} why
 * @property {Blame[]} behind
 * @property {[string, string, number, number, number][]} steps title, kind, depth, offset, nanos
 */
/**
 * @typedef {object} Annotation
 * @property {"gap" | "loss" | "finding" | "start" | "death" | "dump" | "unreachable"} kind
 * @property {number} startMillis
 * @property {number} endMillis
 * @property {number} count how many were joined in it
 * @property {string} text
 * @property {string} [textOfOne] a loss's text after an amount of 1
 * @property {string} [subject] a loss's cause, or a finding's span and cause
 * @property {number} [amount] how much was lost, or a finding's nanoseconds
 */
/**
 * @typedef {object} Data
 * @property {string} title
 * @property {Metric} metric
 * @property {{name: string, title: string, unit: string, isLevel: boolean}[]} optional
 * @property {Record<Metric, string>} lacking for each metric that it has not, the option that collects it
 * @property {{caption: string, doubtful: number[]}} [estimates] with --timing sampled
 * @property {number} divisor what the values of the slices must be divided by
 * @property {boolean} isNormalized
 * @property {string[]} losses
 * @property {{cyclesPerSecond: number, narrowNanos: number, wideNanos: number, trapNanos: number}} calibration
 * @property {string[]} names
 * @property {number[]} nameOf by path; 0 for the root and for a path that is hidden
 * @property {number[]} parentOf
 * @property {number[]} records paths whose time is in no sum
 * @property {number[]} waits paths whose own time has been left out
 * @property {[number, string, ...number[][]][]} sources a path, "inlined", "kernel" or "", and its lines
 * @property {string[]} files
 * @property {Record<Metric, number>} lineAmounts a bit for each amount of a line that weighs it
 * @property {Slice[]} slices
 * @property {{key: string, slices: Slice[]}} [fine] one path alone, as path 1, in shorter slices
 * @property {Annotation[]} annotations
 * @property {number} waitsNanos
 * @property {Record<string, Blame[]>} blockedBy by path, over all slices
 * @property {{subject: string, text: string}[]} findings over all slices
 * @property {string} verdict why there are none, if they were looked for
 * @property {number} callCount
 * @property {Call[]} calls
 */
/** @typedef {{name: string, isWatched: boolean, isOn: boolean, processes: number, attached: number}} Target */
/**
 * @typedef {object} AgentState
 * @property {number} nowMillis
 * @property {number} windowMillis
 * @property {number} changes differs whenever the history has something new
 * @property {string} trouble with the history
 * @property {Target[]} targets
 */
/**
 * How the agent took a request. A range with no `toMillis` goes on to the present.
 * @typedef {AgentState & {problem: string, target: string, fromMillis: number, toMillis?: number, rows: number}} Live
 */
/**
 * @typedef {object} Page
 * @property {Data} profile
 * @property {Live} [live] if an agent serves it
 * @property {Data} [baseline] if `diff` wrote it
 * @property {string[]} [verdicts] those of `diff`, by path
 */
/**
 * Of one path, or of several together. Each metric, mean, p50 to p999, and max; NaN for none.
 * @typedef {Record<string, number>} Figures
 */

export {};
