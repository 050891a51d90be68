// Keeps the page up to date. It changes only the nodes that differ, so focus, scroll and selection stay.

const VISIBLE_MS = 300;
const HIDDEN_MS = 5000; // The title still counts what awaits a person.

let shown = "";
let wake = () => {};

function patchText(old, text) {
  if (text.startsWith(old.data)) return old.appendData(text.slice(old.length));
  // A log that turns its page waits for whoever is copying from it.
  if (old.parentNode.matches("[data-follow]") && !getSelection().isCollapsed) return void (shown = "");
  let same = 0;
  while (same < text.length && old.data[same] === text[same]) same++;
  old.replaceData(same, old.length - same, text.slice(same));
}

function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    const isThePersons = name === "open" || name === "aria-busy";
    if (isThePersons || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

function patchChildren(old, fresh) {
  const unused = [...old.childNodes];
  const wanted = [...fresh.childNodes].map((node) => {
    const place = unused.findIndex((each) => each.nodeName === node.nodeName && each.id === node.id);
    return place < 0 ? node : patch(unused.splice(place, 1)[0], node);
  });
  for (const node of unused) node.remove();
  // An element that is moved loses its focus, so elements are put in order first, and the text around them after.
  let next = old.firstElementChild;
  for (const element of wanted.filter((node) => node instanceof Element)) {
    if (element === next) next = element.nextElementSibling;
    else old.insertBefore(element, next);
  }
  next = old.firstChild;
  for (const node of wanted) {
    if (node instanceof Element || node === next) next = node.nextSibling;
    else old.insertBefore(node, next);
  }
}

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old.nodeType === Node.TEXT_NODE) {
    patchText(old, fresh.data);
  } else {
    patchAttributes(old, fresh);
    patchChildren(old, fresh);
  }
  return old;
}

function show(html) {
  shown = html;
  const page = new DOMParser().parseFromString(html, "text/html");
  const root = document.documentElement;
  const following = document.querySelector("[data-follow]") && scrollY > 0 && scrollY + innerHeight >= root.scrollHeight - 2;
  document.title = page.title;
  for (const region of document.querySelectorAll("[data-live]")) patch(region, page.getElementById(region.id));
  if (following) scrollTo(scrollX, root.scrollHeight);
}

async function refresh() {
  const response = await fetch(location.href).catch(() => null);
  const html = response && response.status !== 401 && (await response.text().catch(() => null));
  const connected = Boolean(html) && response.headers.get("content-type").startsWith("text/html");
  const [status, lost] = ["connection", "lost"].map((id) => document.getElementById(id));
  if (lost.hidden !== connected) {
    lost.hidden = connected;
    status.textContent = connected ? "Live" : "Offline";
    status.classList.toggle("bad", !connected);
  }
  if (connected && html !== shown) show(html);
  return connected;
}

document.addEventListener("visibilitychange", () => wake());

for (let connected = true; ; connected = await refresh()) {
  await new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, document.hidden || !connected ? HIDDEN_MS : VISIBLE_MS);
  });
}
