// Sends forms with the CSRF token. A sentence comes back as a notice, and HTML replaces the element with its id.

const TOAST_MS = 6000;
const token = document.querySelector("meta[name=csrf-token]").content;

function tell(form, sentence, ok) {
  const notice = document.createElement("p");
  notice.className = `notice ${ok ? "good" : "bad"}`;
  notice.textContent = sentence;
  const place = form.querySelector("#result") ?? document.getElementById("toast");
  place.replaceChildren(notice);
  if (place.id === "toast") setTimeout(() => notice.remove(), ok ? TOAST_MS : 4 * TOAST_MS);
  else place.focus();
}

function replace(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").body.firstElementChild;
  document.getElementById(fresh.id).replaceWith(fresh);
  document.getElementById("result").focus();
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  form.querySelector(":popover-open")?.hidePopover();
  // What is applied must be what was previewed, so the text stays still meanwhile.
  const source = form.querySelector("textarea");
  if (source) source.readOnly = true;
  try {
    const response = await fetch(event.submitter?.getAttribute("formaction") ?? form.action, {
      method: "POST",
      headers: { "X-CSRF-Token": token },
      body: new URLSearchParams(new FormData(form)),
    });
    const text = await response.text();
    if (response.status === 401) tell(form, "This login has ended. Open the dashboard's newest link.", false);
    else if (response.headers.get("content-type").startsWith("text/html")) replace(text);
    else tell(form, text, response.ok);
  } catch {
    tell(form, 'The dashboard did not answer. Check that "athena dashboard" still runs.', false);
  } finally {
    form.ariaBusy = null;
    if (source) source.readOnly = false;
  }
});

document.addEventListener("input", () => document.getElementById("result").replaceChildren());

addEventListener("beforeunload", (event) => {
  const source = document.getElementById("source");
  if (source && source.value !== source.defaultValue) event.preventDefault();
});
