"use strict";
// Only one page of proteins is ever in the document. Users' text is added as text nodes, never as markup.
const PAGE = 25;
const byId = (id) => document.getElementById(id);
const proteins = JSON.parse(byId("proteins").textContent);
const { terms, entries } = JSON.parse(byId("data").textContent);
const accession = (entry) => "IPR" + String(entry).padStart(6, "0");
const entryLabel = (entry) => `${entries[entry] || ""} ${accession(entry)}`.trim();
let shown = proteins, first = 0, haystacks;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function diagram(matches, length) {
  const box = element("div", "diagram"), lanes = [];
  for (const [entry, start, end] of matches) {
    let lane = lanes.findIndex((last) => last < start);
    if (lane < 0) lane = lanes.length;
    lanes[lane] = end;
    const bar = element("div", "", entryLabel(entry));
    bar.title = `${entryLabel(entry)}: ${start}-${end}`;
    Object.assign(bar.style, {
      left: `${(100 * (start - 1)) / length}%`,
      width: `${(100 * (end - start + 1)) / length}%`,
      top: `${2 + 19 * lane}px`,
      background: `hsl(${(entry * 137) % 360} 55% 82%)`,
    });
    box.append(bar);
  }
  box.style.height = `${2 + 19 * lanes.length}px`;
  return box;
}

function callTable(calls) {
  const head = element("tr", "");
  for (const [title, width] of [["task", 6], ["term", 38], ["score", 8], ["supporting domains (gain in score)", 30], ["best homologue", 18]]) {
    head.appendChild(element("th", "", title)).style.width = `${width}%`;
  }
  const rows = calls.map(([term, score, domains, homologue]) => {
    const [task, id, name] = terms[term], bar = element("span", "score", score.toFixed(2));
    bar.style.setProperty("--share", `${100 * score}%`);
    const support = domains.split("; ").map((one) => element("div", "", one));
    const cells = [[task], [name, " ", element("span", name ? "muted" : "", id)], [bar], support, [homologue]];
    return element("tr", "", ...cells.map((cell) => element("td", "", ...cell)));
  });
  return element("table", "", head, ...rows);
}

function article([id, description, length, status, modalities, reason, notes, matches, calls]) {
  const node = element("article", "", element("h3", "", id), description);
  const facts = [`${length.toLocaleString("en")} residues`, modalities.replaceAll(";", ", "), status, reason, notes];
  node.append(element("p", "muted", [...new Set(facts.filter(Boolean))].join(" · ")));
  const placed = matches.filter(([, start]) => start), unplaced = matches.filter(([, start]) => !start);
  if (placed.length) node.append(diagram(placed, length));
  if (unplaced.length) node.append(element("p", "muted", "Without position: " + unplaced.map(([entry]) => entryLabel(entry)).join("; ")));
  if (calls.length) node.append(callTable(calls));
  return node;
}

function show(from) {
  first = from;
  const page = shown.slice(first, first + PAGE);
  byId("list").replaceChildren(...page.map(article));
  byId("count").textContent = page.length ? `${first + 1} to ${first + page.length} of ${shown.length.toLocaleString("en")}` : "no match";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= shown.length;
}

function search() {
  haystacks ??= proteins.map((protein) =>
    [protein[0], protein[1], protein[5], ...protein[7].map(([entry]) => entryLabel(entry)), ...protein[8].flatMap(([term]) => terms[term])].join(" ").toLowerCase());
  const words = byId("search").value.toLowerCase().split(/\s+/), status = byId("status").value;
  shown = proteins.filter((protein, row) => (!status || protein[3] === status) && words.every((word) => haystacks[row].includes(word)));
  show(0);
}

byId("search").oninput = byId("status").onchange = search;
for (const [id, step] of [["previous", -PAGE], ["next", PAGE]]) {
  byId(id).onclick = () => { show(first + step); scrollTo(0, Math.min(scrollY, byId("list").offsetTop - 60)); };
}
for (const button of document.querySelectorAll(".term")) {
  button.onclick = () => { byId("search").value = button.dataset.term; search(); };
}
show(0);
