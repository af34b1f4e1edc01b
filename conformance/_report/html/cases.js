// The list holds only the cases in view. The address holds the view, so that it can be sent and gone back to.
const STEP = 25;
const EXACT = ["outcome", "group", "profile", "cause", "reason"];
const ORDERS = {
  error: (a, b) => b.error - a.error || 0,
  used: (a, b) => b.used - a.used || 0,
  id: (a, b) => (a.id < b.id ? -1 : 1),
};
const form = document.getElementById("filters");
const list = document.getElementById("list");
const more = document.getElementById("more");
const cases = JSON.parse(document.getElementById("records").textContent).map(
  ([id, outcome, group, profile, cause, reason, error, used, words, html]) => ({
    id, outcome, group, profile, cause, reason, html,
    error: Number(error), used: Number(used), words: `${id} ${id.replace("/", "::")} ${words}`.toLowerCase(),
  }),
);
const meanings = new Map([...document.querySelectorAll("#measures dt")].map((dt) => [dt.textContent, dt.nextElementSibling.textContent]));
let most = STEP;
let opened = new Set();
let isTyping = false;
let openedToPrint = null;

function matching() {
  const words = form.elements.text.value.toLowerCase().split(/\s+/);
  const chosen = EXACT.map((name) => [name, form.elements[name].value]).filter(([, value]) => value);
  const found = cases.filter((c) => chosen.every(([name, value]) => c[name] === value) && words.every((word) => c.words.includes(word)));
  const order = ORDERS[form.elements.sort.value];
  return order ? found.sort(order) : found;
}

function show() {
  const found = matching();
  const shown = found.filter((c, place) => openedToPrint || place < most || opened.has(c.id));
  list.innerHTML = shown.map((c) => c.html).join("");
  shown.forEach((c, place) => {
    const element = list.children[place];
    element.dataset.id = c.id;
    element.open = opened.has(c.id) || Boolean(openedToPrint && element.classList.contains("wrong"));
  });
  for (const row of list.querySelectorAll("tbody tr")) row.insertCell().textContent = meanings.get(row.cells[0].textContent) ?? "";
  const [few, many, all] = [shown, found, cases].map((part) => part.length.toLocaleString("en"));
  form.elements.shown.value = `${many} of ${all} cases` + (shown.length < found.length ? `, ${few} shown` : "");
  more.hidden = shown.length === found.length;
}

function remember(replacing) {
  const view = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  for (const id of opened) view.append("case", id);
  history[replacing ? "replaceState" : "pushState"](null, "", `#${view.size ? view : "cases"}`);
}

function recall() {
  const view = new URLSearchParams(location.hash.slice(1));
  for (const name of ["text", "sort", ...EXACT]) form.elements[name].value = view.get(name) ?? "";
  for (const select of form.querySelectorAll("select")) select.selectedIndex = Math.max(select.selectedIndex, 0);
  [opened, most, isTyping] = [new Set(view.getAll("case")), STEP, false];
  show();
  if (!location.hash.includes("=")) return;
  const last = [...list.children].find((element) => element.dataset.id === view.getAll("case").at(-1));
  (last ?? document.getElementById("cases")).scrollIntoView();
  last?.firstElementChild.focus({ preventScroll: true });
}

function prepareToPrint(isPrinting) {
  if (isPrinting === Boolean(openedToPrint)) return;
  const folded = openedToPrint ?? document.querySelectorAll("details:not(.case, [open])");
  for (const element of folded) element.open = isPrinting;
  openedToPrint = isPrinting ? folded : null;
  show();
}

async function copy(button) {
  const source = button.previousElementSibling;
  getSelection().selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

form.addEventListener("input", (event) => {
  const typed = event.target.name === "text";
  [opened, most] = [new Set(), STEP];
  show();
  remember(typed && isTyping); // one step back undoes a whole search
  isTyping = typed;
});
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => {
  const next = most;
  most = Math.min(most * 8, most + 1000);
  show();
  list.children[next]?.firstElementChild.focus({ preventScroll: true });
});
// Enter and Space on a summary are clicks too. `toggle` would also fire for what `show` opens.
list.addEventListener("click", (event) => {
  const element = event.target.closest("summary")?.parentElement;
  if (!element) return;
  opened[element.open ? "delete" : "add"](element.dataset.id);
  remember((isTyping = false));
});
list.addEventListener("keydown", (event) => {
  const side = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  if (!side || event.target.tagName !== "SUMMARY") return;
  event.preventDefault();
  event.target.parentElement[side]?.firstElementChild.focus();
});
document.addEventListener("click", (event) => event.target.matches("button.copy") && copy(event.target));
addEventListener("popstate", recall);
addEventListener("beforeprint", () => prepareToPrint(true));
addEventListener("afterprint", () => prepareToPrint(false));
recall();
