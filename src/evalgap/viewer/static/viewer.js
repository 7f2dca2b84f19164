// Keys, scrolling and saving. No text from a page is ever parsed as markup, stored or sent elsewhere.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const keys = {};

// Saving. A form is posted without leaving the page, so a refusal loses nothing that was typed.

let pending = Promise.resolve(true);
let unsaved = 0;
let leaving = false;

function leaveFor(address) {
  leaving = true;
  location.assign(address);
}

/** Runs `step` once all earlier saves are done, and only if the last of them was stored. */
function afterSaves(step) {
  pending = pending.then((stored) => (stored && !leaving ? step() : null)).then(() => true);
}

/** Posts in turn. `fields` is asked for when its turn comes, and `then` gets the answer or null. */
function save(form, fields, then) {
  unsaved += 1;
  pending = pending.then(async () => {
    const answer = leaving ? null : await post(form, fields());
    unsaved -= 1;
    then(answer);
    return Boolean(answer);
  });
}

async function post(form, fields) {
  let answer;
  try {
    const options = { method: "POST", headers: { Accept: "application/json" } };
    const response = await fetch(form.action, { ...options, body: new URLSearchParams(fields) });
    answer = await response.json();
  } catch {
    answer = { error: "The viewer has stopped, or is locked.\nOpen its address in another tab." };
  }
  for (const [name, value] of Object.entries(answer.fields ?? {})) {
    if (form.elements[name]) form.elements[name].value = value;
  }
  const problem = form.querySelector(".problem") ?? document.querySelector("#problem");
  problem.hidden = !answer.error;
  problem.textContent = answer.error ? `Not saved. ${answer.error.replaceAll("`", "")}` : "";
  if (answer.error) return null;
  const undo = document.querySelector(".undo");
  undo.hidden = !answer.done;
  undo.elements.done.value = answer.done?.id ?? "";
  undo.elements.summary.value = answer.done?.summary ?? "";
  return answer;
}

function setUpForm(form) {
  form.addEventListener("submit", (event) => {
    if (event.submitter?.formMethod === "dialog") return;
    event.preventDefault();
    if (form.querySelector(".question")) return;
    save(form, () => new FormData(form, event.submitter), (answer) => answer && leaveFor(answer.location));
  });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || !unsaved) return;
  event.preventDefault();
  afterSaves(() => leaveFor(link.href));
});
window.addEventListener("beforeunload", (event) => unsaved && !leaving && event.preventDefault());
window.addEventListener("pageshow", (event) => event.persisted && location.reload());

// Keys

for (const target of all("[data-key]")) {
  keys[target.dataset.key] = () => (target.matches("input") ? target.focus() : target.click());
}

document.addEventListener("keydown", (event) => {
  const typing = event.target.closest("dialog, select, input:not([type=radio], [type=checkbox])");
  if (typing && ["Escape", "Enter"].includes(event.key) && !event.target.closest("dialog, .filters")) {
    event.target.blur();
  }
  if (typing && event.key === "Escape") event.target.blur();
  if (typing || leaving || event.ctrlKey || event.metaKey || event.altKey) return;
  const enlarged = document.querySelector(".enlarged");
  const action = enlarged && event.key === "Escape" ? () => enlarge(enlarged) : keys[event.key];
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not grade or approve what nobody has read.
  if (!event.repeat || /^(Arrow.*|j|k)$/.test(event.key)) action();
});

function setUpList(items) {
  const move = (step) => (items[items.indexOf(document.activeElement) + step] ?? items[0]).focus();
  Object.assign(keys, { j: () => move(1), k: () => move(-1) });
}

// Long texts

function jumpToAnswer(box) {
  box.querySelector("mark")?.scrollIntoView({ block: "center", inline: "nearest" });
}

function enlarge(box) {
  const large = box.classList.toggle("enlarged");
  box.querySelector("[data-enlarge]").firstChild.textContent = large ? "Shrink " : "Enlarge ";
  if (large) jumpToAnswer(box);
}

function setUpBoxes(boxes) {
  for (const box of boxes.filter((box) => box.querySelector("[data-enlarge]"))) {
    const jump = box.querySelector("[data-jump]");
    const scrolls = [box, ...all(".text", box)].some((part) => part.scrollHeight > part.clientHeight + 1);
    jump.hidden = !(scrolls && box.querySelector("mark"));
    jump.addEventListener("click", () => jumpToAnswer(box));
    box.querySelector("[data-enlarge]").addEventListener("click", () => enlarge(box));
  }
  const press = (button) => () => document.querySelector(`.box.chosen ${button}`)?.click();
  Object.assign(keys, { a: press("[data-jump]"), e: press("[data-enlarge]") });
}

// One probe

function setUpReplies(row) {
  const replies = all(".reply", row);
  let chosen;
  const choose = (at) => {
    if (!replies[at] || at === chosen) return;
    const wasLarge = replies[chosen]?.matches(".enlarged");
    if (wasLarge) enlarge(replies[chosen]);
    chosen = at;
    for (const group of [replies, all(".steps a")]) {
      group.forEach((element, index) => element.classList.toggle("chosen", index === at));
    }
    // The rung before stays in view, since the two are read against each other.
    for (const reply of [replies[at - 1], replies[at]].filter(Boolean)) {
      const right = reply.offsetLeft + reply.offsetWidth + replies[0].offsetLeft - row.clientWidth;
      const left = reply.offsetLeft - replies[0].offsetLeft;
      row.scrollLeft = Math.min(Math.max(row.scrollLeft, right), left);
    }
    if (wasLarge) enlarge(replies[at]);
    // The address is then a link to just this reply.
    history.replaceState(null, "", replies[at].dataset.address);
  };
  replies.forEach((reply, at) => reply.addEventListener("click", () => choose(at), true));
  all(".steps a").forEach((link, at) =>
    link.addEventListener("click", (event) => {
      event.preventDefault();
      choose(at);
    }),
  );
  choose(Number(row.dataset.start));
  // A long request opens on what changed, or else on the task at its end.
  for (const request of all(".request")) {
    const change = request.querySelector("ins, del")?.getBoundingClientRect();
    const hidden = change && change.top + 60 - request.getBoundingClientRect().bottom;
    request.scrollTop = change ? (hidden > 0 ? hidden + request.clientHeight / 2 : 0) : request.scrollHeight;
  }
  Object.assign(keys, {
    ArrowLeft: () => choose(chosen - 1),
    ArrowRight: () => choose(chosen + 1),
    c: () => replies[chosen].querySelector("[data-correct].main")?.click(),
  });
}

function setUpCorrecting(dialog) {
  const form = dialog.querySelector("form");
  const [fields, seen] = [form.elements, form.querySelector("[data-seen]")];
  for (const button of all("[data-correct]")) {
    button.addEventListener("click", () => {
      const grade = button.dataset;
      for (const name of ["system", "rung", "repeat", "dimension", "score", "reason", "note"]) {
        fields[name].value = grade[name];
      }
      Object.assign(seen, { name: `seen-${grade.dimension}`, value: grade.seen });
      fields.what.value = `${grade.dimension} on ${grade.rung}`;
      Object.assign(fields["take-back"], { textContent: grade.takeBack, hidden: !grade.takeBack });
      form.querySelector(".problem").hidden = true;
      dialog.showModal();
      (grade.score === "" || grade.note ? fields.score : fields.reason).focus();
    });
  }
}

// Queues. Each answer is saved as it is given, so what a page shows as chosen is what is stored.

function setUpQuestions(questions) {
  const form = questions[0].form;
  const chosenIn = (question) => question.querySelector(":checked");
  const stored = new Map(questions.map((question) => [question, chosenIn(question)]));
  let open = Math.max(questions.findIndex((question) => !chosenIn(question)), 0);
  const show = () => questions.forEach((question, at) => question.classList.toggle("chosen", at === open));

  const fieldsWith = (inputs) => () => {
    const others = [...new FormData(form)].filter(([name]) => !name.startsWith("label-"));
    return [...others, ...inputs.map((input) => [input.name, input.value])];
  };
  const answer = (question, at, input) => {
    const unanswered = questions.findIndex((other) => !chosenIn(other));
    const finished = unanswered < 0 && (at === questions.length - 1 || !stored.get(question));
    open = finished ? -1 : unanswered < 0 ? at + 1 : unanswered;
    show();
    save(form, fieldsWith([input]), (saved) => {
      if (saved) stored.set(question, input);
      else {
        input.checked = false;
        if (stored.get(question)) stored.get(question).checked = true;
        open = open < 0 ? at : Math.min(open, at);
        show();
      }
      if (saved && finished && [...stored.values()].every(Boolean) && open < 0) leaveFor(saved.location);
    });
  };
  questions.forEach((question, at) =>
    question.addEventListener("click", (event) => {
      if (event.target.matches("input")) answer(question, at, event.target);
    }),
  );
  // A reason that is typed after its answer is saved too.
  form.elements.reason?.addEventListener("change", () => {
    const given = questions.map(chosenIn).filter(Boolean);
    if (given.length) save(form, fieldsWith(given), () => {});
  });

  const choice = (key) => questions[open]?.querySelector(`[data-answer="${key}"]`);
  const alias = { 1: "y", 0: "n" };
  for (const key of "yn0123456789") keys[key] = () => (choice(key) ?? choice(alias[key]))?.click();
  show();
}

for (const form of all(".filters")) form.addEventListener("change", () => form.submit());
all("form[method=post]:not(.filters)").forEach(setUpForm);
if (all("a.item").length) setUpList(all("a.item"));
if (all(".box").length) setUpBoxes(all(".box"));
all(".replies").forEach(setUpReplies);
all("dialog").forEach(setUpCorrecting);
if (all(".question").length) setUpQuestions(all(".question"));
