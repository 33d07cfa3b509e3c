// Keeps a page current. The address alone says what it shows, and the controls and the list follow that.
'use strict';

const refreshEveryMs = 3000;
const refreshPatienceMs = 20000;
const typingPauseMs = 120;

// Changes only what differs, so that scrolling, selected text and a field in use are left alone.
// So is an element with data-kept, which a script fills.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.id !== fresh.id || (old.matches('button') && old.textContent !== fresh.textContent)) return old.replaceWith(fresh);
  if (old.matches('dialog[open], [data-kept], input:focus, select:focus')) return;
  if (old.matches('.buttons') && fresh.matches('.buttons')) return mergeButtons(old, fresh);
  copyAttributes(old, fresh);
  const [had, wanted] = [[...old.childNodes], [...fresh.childNodes]];
  wanted.forEach((node, i) => (had[i] ? morph(had[i], node) : old.append(node)));
  had.slice(wanted.length).forEach((node) => node.remove());
}

function copyAttributes(old, fresh) {
  for (const {name} of [...old.attributes]) if (!fresh.hasAttribute(name) && name !== 'aria-busy') old.removeAttribute(name);
  for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
}

// A button keeps its place and its meaning: one that no longer applies is greyed, and a new one goes last.
function mergeButtons(old, fresh) {
  const wanted = new Map([...fresh.children].map((button) => [button.textContent, button]));
  for (const button of old.children) {
    if (wanted.has(button.textContent)) copyAttributes(button, wanted.get(button.textContent));
    else button.setAttribute('aria-disabled', 'true');
    wanted.delete(button.textContent);
  }
  old.append(...wanted.values());
}

// Rows and chips move as devices change, and the focus must stay with the link, not with the place.
function keepingFocus(change) {
  const link = document.activeElement.closest('main a');
  const meaning = (a) => `${a.className} ${a.rel || a.href}`;
  const had = link && meaning(link);
  change();
  if (!link || (link.isConnected && meaning(link) === had)) return;
  const same = [...document.querySelectorAll('main a')].find((a) => meaning(a) === had);
  (same ?? $('main')).focus({preventScroll: true});
}

function setControlsFromAddress() {
  const parameters = new URLSearchParams(location.search);
  for (const field of $('.filters')?.elements ?? []) {
    const value = parameters.get(field.name) ?? '';
    if (field.value !== value) field.value = value;
  }
}

let paused = false;
let outOfDate = false;
let latestRefresh = 0;

function showLiveness() {
  const [dot, words] = $('#live').children;
  let [text, tone] = paused ? ['Paused', 'warn'] : ['Live', 'good'];
  if (outOfDate) [text, tone] = ['Reconnecting', 'bad'];
  dot.className = `dot ${tone}`;
  if (words.textContent !== text) words.textContent = text;
  $('#live').setAttribute('aria-pressed', paused);
  $('#outage').hidden = !outOfDate;
}

// fetchPage returns nothing unless the controller has drawn the page.
async function fetchPage(address) {
  try {
    const response = await fetch(address, {signal: AbortSignal.timeout(refreshPatienceMs)});
    const page = new DOMParser().parseFromString(await response.text(), 'text/html');
    return response.status < 500 && page.querySelector('#main') ? page : null;
  } catch {
    return null;
  }
}

async function refresh() {
  const turn = ++latestRefresh;
  const address = location.href;
  const page = await fetchPage(address);
  if (turn !== latestRefresh || address !== location.href) return;
  outOfDate = !page;
  showLiveness();
  if (!page) return;
  if (page.querySelector('#sign-in')) {
    const reading = $('dialog[open], button[aria-busy]');
    if (!reading) location.reload();
    return;
  }
  showLocalTimes(page);
  document.title = page.title;
  keepingFocus(() => morph($('main'), page.querySelector('main')));
  setControlsFromAddress();
  $('main').removeAttribute('aria-busy');
}

async function keepLive() {
  if ((!paused || outOfDate) && !document.hidden) await refresh();
  setTimeout(keepLive, refreshEveryMs);
}

function togglePause() {
  paused = !paused;
  showLiveness();
  if (!paused) refresh();
}

// addressWith changes one parameter, and goes back to the list's first page.
function addressWith(name, value) {
  const address = new URL(location);
  for (const stale of [name, 'page', 'before']) address.searchParams.delete(stale);
  if (value) address.searchParams.set(name, value);
  return address;
}

// Until the new list comes, the old one is dimmed. A shorter one must not pull the page up.
function awaitList() {
  document.body.style.minHeight = scrollY ? `${scrollY + innerHeight}px` : '';
  $('main').setAttribute('aria-busy', 'true');
}

let typing;

function filterChanged({name, value}) {
  history.replaceState(null, '', addressWith(name, value));
  awaitList();
  clearTimeout(typing);
  typing = setTimeout(refresh, typingPauseMs);
}

// follow takes from a link only the parameter that it is for, since the rest may be older than what has been typed.
async function follow(link, name) {
  const card = link.closest('.pager')?.closest('.card');
  history.pushState(null, '', addressWith(name, new URL(link.href).searchParams.get(name)));
  awaitList();
  await refresh();
  if (card?.getBoundingClientRect().top < 0) card.scrollIntoView();
  card?.querySelector('.scroll')?.scrollTo(0, 0);
}

function wentBack() {
  document.activeElement.closest('.filters *')?.blur();
  awaitList();
  refresh();
}
