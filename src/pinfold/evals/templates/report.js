"use strict";
// Users' text reaches the page only through element(), which never parses it as HTML.
const PAGE = 100;
const WORST_FIRST = ["critical", "error", "wrong", "partial", "acceptable", "exact"];
const FAILED = WORST_FIRST.slice(0, 4);
const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const regressed = new Set(data.regressed);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function worst(statuses) {
  return WORST_FIRST.find(status => statuses.includes(status)) ?? "exact";
}

function statusOf(result) {
  if (result.critical.length) return "critical";
  return worst(Object.values(result.marks).map(mark => mark.grade));
}

function markOf(result, stage) {
  return result && Object.hasOwn(result.marks, stage) ? result.marks[stage] : null;
}

function variantsDiffer(results) {
  return data.stages.some(stage => {
    const marks = results.map(result => markOf(result, stage));
    return new Set(marks.map(mark => mark && `${mark.grade} ${mark.share}`)).size > 1;
  });
}

// A case, with its result under each variant.
function describeCase(results) {
  const checked = results.filter(result => !data.unchecked.includes(result.variant));
  const status = worst((checked.length ? checked : results).map(statusOf));
  const tags = new Set([status]);
  if (FAILED.includes(status)) tags.add("failed");
  if (results.some(result => result.unstable)) tags.add("unstable");
  if (regressed.has(results[0].id)) tags.add("regressed");
  if (variantsDiffer(results)) tags.add("variants differ");
  const {id, category, input, reference} = results[0];
  return {id, category, input, reference, results, status, tags};
}

function readCases() {
  const grouped = new Map();
  for (const result of data.results) {
    if (!grouped.has(result.id)) grouped.set(result.id, []);
    grouped.get(result.id).push(result);
  }
  const rank = item => WORST_FIRST.indexOf(item.status) * 2 - item.tags.has("variants differ");
  return [...grouped.values()].map(describeCase).sort((a, b) => rank(a) - rank(b));
}

function searchText(item) {
  const texts = [item.id, item.category, item.input, item.reference];
  for (const result of item.results) {
    texts.push(...result.critical);
    for (const attempt of result.attempts) {
      texts.push(attempt.output, attempt.error);
      for (const mark of Object.values(attempt.marks ?? result.marks)) {
        texts.push(mark.expected, mark.actual, mark.reason);
      }
    }
  }
  return texts.join("\n").toLowerCase();
}

function block(title, text) {
  if (text === undefined || text === null) return [];
  return [element("h4", "", title), element("pre", "", text)];
}

function markText(mark) {
  const isRepeats = mark.share && mark.actual !== String(mark.share);
  return isRepeats ? `${Math.floor(mark.share * 100)}%` : mark.actual;
}

function markLine([stage, mark]) {
  const line = element("p", "", element("b", "", `${stage}: `));
  line.append(element("span", mark.grade, mark.actual));
  if (mark.expected) line.append(` (expected ${mark.expected})`);
  if (mark.reason) line.append(element("span", "note", ` \u2014 ${mark.reason}`));
  return line;
}

function callDetails(call) {
  const source = call.live ? "live" : "replayed";
  const title = `${call.model}: ${call.input_tokens} in, ${call.output_tokens} out, ${source}`;
  const texts = [...block("Prompt", call.prompt), ...block("Reply", call.reply)];
  return element("details", "call", element("summary", "", title), ...texts);
}

function attemptParts(result, attempt, index) {
  const parts = [];
  if (result.attempts.length > 1) parts.push(element("h3", "", `Repeat ${index + 1}`));
  parts.push(...block("Error", attempt.error), ...block("Output", attempt.output));
  parts.push(element("h4", "", `Scores, after ${attempt.seconds.toFixed(2)} s`));
  parts.push(...Object.entries(attempt.marks ?? result.marks).map(markLine));
  if (attempt.calls) parts.push(element("h4", "", "Model calls"), ...attempt.calls.map(callDetails));
  return parts;
}

function variantColumn(result) {
  const column = element("div", "");
  if (result.variant) column.append(element("h3", "", result.variant));
  column.append(...result.critical.map(reason => element("p", "critical", reason)));
  result.attempts.forEach((attempt, index) => column.append(...attemptParts(result, attempt, index)));
  return column;
}

function openedRow(item, width) {
  const cell = element("td", "", ...block("Input", item.input));
  cell.append(...block("Expected answer", item.reference));
  cell.append(element("div", "columns", ...item.results.map(variantColumn)));
  cell.colSpan = width;
  return element("tr", "opened", cell);
}

function caseRow(item) {
  const button = element("button", "", item.id);
  button.ariaExpanded = "false";
  const passed = item.status === "exact";
  const row = element("tr", "case", element("td", "", button));
  row.append(element("td", "input", (item.input ?? "").slice(0, 200)));
  row.append(element("td", "", item.category));
  row.append(element("td", item.status, passed ? "passed" : item.status));
  for (const variant of data.variants) {
    const result = item.results.find(candidate => (candidate.variant ?? "") === variant);
    for (const stage of data.stages) {
      const mark = markOf(result, stage);
      row.append(mark ? element("td", mark.grade, markText(mark).slice(0, 200)) : element("td", ""));
    }
  }
  row.addEventListener("click", () => {
    const isOpen = button.ariaExpanded === "true";
    button.ariaExpanded = String(!isOpen);
    if (isOpen) row.nextSibling.remove();
    else row.after(openedRow(item, row.cells.length));
  });
  return row;
}

function drawHead() {
  const heading = (text, colSpan) => Object.assign(element("th", "", text), {colSpan});
  const head = byId("cases").tHead;
  if (data.variants[0]) {
    const names = data.variants.map(variant => heading(variant, data.stages.length));
    head.append(element("tr", "", heading("", 4), ...names));
  }
  const titles = ["Case", "Input", "Category", "Result", ...data.variants.flatMap(() => data.stages)];
  head.append(element("tr", "", ...titles.map(title => heading(title, 1))));
}

function drawFilters() {
  for (const tag of ["failed", ...WORST_FIRST, "regressed", "unstable", "variants differ"]) {
    const count = cases.filter(item => item.tags.has(tag)).length;
    const title = tag === "exact" ? "passed" : tag;
    if (count) byId("status").append(new Option(`${title} (${count})`, tag));
  }
  for (const category of [...new Set(cases.map(item => item.category))].sort()) {
    byId("category").append(new Option(category, category));
  }
}

function drawOtherCalls() {
  if (!data.otherCalls.length) return;
  const title = `${data.otherCalls.length} model call(s) that fit no single case`;
  const list = element("details", "", element("summary", "", title));
  const fill = () => data.otherCalls.forEach(call => list.append(callDetails(call)));
  list.addEventListener("toggle", fill, {once: true});
  byId("other-calls").append(list);
}

function showMore() {
  byId("cases").tBodies[0].append(...matching.slice(shown, shown + PAGE).map(caseRow));
  shown = Math.min(shown + PAGE, matching.length);
  byId("more").hidden = shown === matching.length;
  byId("count").textContent = `${matching.length} of ${cases.length}`;
}

function filter() {
  const words = byId("words").value.toLowerCase();
  const tag = byId("status").value;
  const category = byId("category").value;
  matching = cases.filter(item => {
    if (tag && !item.tags.has(tag)) return false;
    if (category && item.category !== category) return false;
    if (!words) return true;
    item.text ??= searchText(item);
    return item.text.includes(words);
  });
  shown = 0;
  byId("cases").tBodies[0].replaceChildren();
  showMore();
}

const cases = readCases();
let matching = cases;
let shown = 0;
drawHead();
drawFilters();
drawOtherCalls();
byId("filters").addEventListener("input", filter);
byId("more").addEventListener("click", showMore);
filter();
