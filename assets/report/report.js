"use strict";
const alphabet = new Intl.Collator(undefined, { numeric: true });
const LEAST_ROWS_TO_FILTER = 13;

// Numbers sort from the largest at the first click, text from A. Empty values always come last.
function sortBy(table, head) {
  const numeric = head.classList.contains("number");
  const before = head.getAttribute("aria-sort");
  const ascending = before ? before === "descending" : !numeric;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const rows = Array.from(table.tBodies[0].rows, (row) => {
    const cell = row.cells[head.cellIndex];
    return { row, key: numeric ? cell.dataset.key : cell.textContent };
  });
  const order = numeric ? (a, b) => a - b : alphabet.compare;
  rows.sort((a, b) => (a.key === "") - (b.key === "") || order(a.key, b.key) * (ascending ? 1 : -1));
  for (const { row } of rows) table.tBodies[0].append(row);
}

function addFilter(table) {
  const box = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter the rows" });
  box.setAttribute("aria-label", box.placeholder);
  box.addEventListener("input", () => {
    const wanted = box.value.trim().toLowerCase();
    for (const row of table.tBodies[0].rows) {
      row.hidden = !Array.from(row.cells).some((cell) => cell.textContent.toLowerCase().includes(wanted));
    }
  });
  table.parentElement.before(box);
}

for (const table of document.querySelectorAll("table")) {
  for (const head of table.tHead.rows[0].cells) head.addEventListener("click", () => sortBy(table, head));
  if (table.tBodies[0].rows.length >= LEAST_ROWS_TO_FILTER) addFilter(table);
}

// A cell's figure waits as text inside <noscript>, where a reader without scripts sees it too.
function reveal(page) {
  for (const waiting of page.querySelectorAll("noscript")) waiting.outerHTML = waiting.textContent;
}

const pages = document.querySelectorAll("article");
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => reveal(entry.target)),
  { rootMargin: "2000px" },
);
pages.forEach((page) => watcher.observe(page));
addEventListener("beforeprint", () => pages.forEach(reveal));
