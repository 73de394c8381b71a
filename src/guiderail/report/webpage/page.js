
"use strict";
const FIRST = 5; // questions
const MORE = 50;
const PRINTED = 50; // wrong or unusable answers of a study, at most

// Names are written both with spaces and with underscores.
const plain = (text) => text.toLowerCase().replaceAll("_", " ");

// Text is only ever appended as text, never parsed as HTML.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function questionItem({ mark, arms, about, question, answer, wanted, detail, shown }) {
  const badge = element("span", `badge ${mark}`, mark[0].toUpperCase() + mark.slice(1));
  const gist = about || (question.length > 160 ? question.slice(-160).replace(/^\S{0,20}/, "\u2026") : question);
  const given = element("p", "", "Answer: ", element("strong", "", answer.slice(0, 300)));
  if (answer.length > 300) given.append("\u2026");
  if (wanted) given.append(" \u00b7 Right answer: ", element("strong", "", wanted));
  const whole = [element("pre", "", question)];
  if (answer.length > 300) whole.push("Its whole answer:", element("pre", "", answer));
  const images = shown.map((src) => Object.assign(element("img", "shown"), { src, alt: "What the model was shown" }));
  const summary = element("summary", "", badge, " ", gist, " ", element("small", "", arms), given, ...images);
  return element("li", "", element("details", "", summary, ...whole, element("p", "quiet", detail)));
}

function listQuestions(part) {
  const { marks, pieces, rows } = JSON.parse(part.querySelector("script").textContent);
  const pictures = JSON.parse(part.querySelector("script.pictures").textContent);
  const picturesOf = new Map(Object.entries(pictures).map(([at, addresses]) => [rows[at], addresses]));
  const [search, filter, list, count, more] = ["input", "select", "ol", "output", ".more"].map((name) => part.querySelector(name));
  const lowered = pieces.map(plain);
  const text = (places, from) => places.map((place) => from[place]).join("");
  const searched = [];
  let found = rows;

  function show(upTo) {
    for (const row of found.slice(list.children.length, upTo)) {
      const [mark, ...texts] = row;
      const [arms, about, question, answer, wanted, detail] = texts.map((places) => text(places, pieces));
      list.append(questionItem({ mark: marks[mark], arms, about, question, answer, wanted, detail, shown: picturesOf.get(row) ?? [] }));
    }
    count.textContent = `Showing ${list.children.length.toLocaleString("en")} of ${found.length.toLocaleString("en")}.`;
    more.hidden = list.children.length === found.length;
  }

  function find() {
    const wanted = plain(search.value.trim());
    const has = ([, ...texts], at) => (searched[at] ??= texts.map((places) => text(places, lowered)).join("\n")).includes(wanted);
    found = rows.filter((row, at) => (!filter.value || marks[row[0]] === filter.value) && (!wanted || has(row, at)));
    list.replaceChildren();
    show(wanted || filter.value ? 2 * FIRST : FIRST);
  }

  search.oninput = filter.onchange = find;
  more.onclick = () => show(list.children.length + MORE);
  addEventListener("pageshow", find); // after Back, a browser may refill the fields
  addEventListener("beforeprint", () => {
    const faulty = found.filter(([mark]) => ["wrong", "unusable"].includes(marks[mark]));
    show(Math.min(faulty.length, PRINTED));
  });
  show(FIRST);
}

document.querySelectorAll(".questions").forEach(listQuestions);

for (const button of document.querySelectorAll(".play")) {
  const image = button.closest("figure").querySelector("img");
  button.onclick = () => {
    [image.src, image.dataset.other] = [image.dataset.other, image.src];
    const playing = button.textContent === "Play";
    button.textContent = playing ? "Pause" : "Play";
    button.setAttribute("aria-pressed", playing);
  };
}

// Paper has no folds. It gets those that a verdict rests on, and any that the reader has opened.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details.printed:not([open])")];
  for (const part of unfolded) part.open = true;
});
addEventListener("afterprint", () => unfolded.forEach((part) => (part.open = false)));
