// Keeps a page live, and wires its keys and buttons. The controller draws the pages; nothing here builds markup.
'use strict';

const refreshEveryMs = 3000;
const typingPauseMs = 120;
const $ = (selector) => document.querySelector(selector);

// This runs before the first paint, so a chosen theme never flashes.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.dataset.theme = localStorage.theme = dark ? 'light' : 'dark';
}

const clock = {hour: '2-digit', minute: '2-digit', hourCycle: 'h23'};
const day = {month: 'short', day: 'numeric'};
const timeFormats = Object.fromEntries(Object.entries({
  clock, day, seconds: {...clock, second: '2-digit'}, moment: {...day, ...clock, second: '2-digit'},
}).map(([name, options]) => [name, new Intl.DateTimeFormat(undefined, options)]));

function showLocalTimes(root) {
  for (const element of root.querySelectorAll('[data-time]')) {
    const time = new Date(element.dataset.time);
    const format = element.dataset.as === 'clock' && time.getSeconds() ? 'seconds' : element.dataset.as;
    element.textContent = timeFormats[format].format(time);
  }
}

// Changes only what differs, so that scrolling, selected text and a field in use are left alone.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old === document.activeElement && old.matches('input, select')) return;
  for (const {name} of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const [had, wanted] = [[...old.childNodes], [...fresh.childNodes]];
  wanted.forEach((node, i) => (had[i] ? morph(had[i], node) : old.append(node)));
  had.slice(wanted.length).forEach((node) => node.remove());
}

let paused = false;
let latestRefresh = 0;

function showLiveness(text, tone) {
  const [dot, words] = $('#live').children;
  dot.className = `dot ${tone}`;
  if (words.textContent !== text) words.textContent = text;
}

async function refresh() {
  const turn = ++latestRefresh;
  try {
    const response = await fetch(location.href, {signal: AbortSignal.timeout(20000)});
    if (response.redirected) return location.assign(response.url);
    const page = new DOMParser().parseFromString(await response.text(), 'text/html');
    if (response.status >= 500) throw new Error(response.statusText);
    if (turn !== latestRefresh) return;
    // Rows move as devices change, and the focus must stay with the device, not with the place.
    const focused = document.activeElement.matches('a.row') && document.activeElement.href;
    showLocalTimes(page);
    morph($('main'), page.querySelector('main'));
    if (focused) rows().find((row) => row.href === focused)?.focus({preventScroll: true});
    if (!paused) showLiveness('Live', 'good');
  } catch {
    showLiveness('Reconnecting', 'bad');
  }
}

async function keepLive() {
  if (!paused && !document.hidden) await refresh();
  setTimeout(keepLive, refreshEveryMs);
}

function togglePause() {
  paused = !paused;
  if (paused) showLiveness('Paused', 'warn');
  else refresh();
}

let typing;

function filterChanged(form) {
  const address = new URL(location);
  for (const [name, value] of [...new FormData(form), ['page', ''], ['before', '']]) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(null, '', address);
  clearTimeout(typing);
  typing = setTimeout(refresh, typingPauseMs);
}

async function call(method, path, body) {
  const response = await fetch(path, {method, headers: {'Content-Type': 'application/json'}, body: body && JSON.stringify(body)});
  if (!response.ok) throw new Error((await response.json()).error);
}

// With no label for the second button, it only tells.
function ask(title, text, label) {
  const dialog = $('#confirm');
  const [cancel, agree] = dialog.querySelectorAll('button');
  dialog.querySelector('h2').textContent = title;
  dialog.querySelector('p').textContent = text;
  cancel.textContent = label ? 'Cancel' : 'Close';
  agree.textContent = label;
  agree.style.display = label ? '' : 'none';
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener('close', () => resolve(dialog.returnValue === 'yes'), {once: true}));
}

async function act({dataset: {post, question}, textContent: label}) {
  if (question && !(await ask(`${label} this rollout?`, question, label))) return;
  await call('POST', post).catch((error) => ask('That was not done', error.message, ''));
  refresh();
}

async function signIn(token) {
  try {
    await call('POST', '/v1/session', {token});
    const next = new URL(new URLSearchParams(location.search).get('next') ?? '/', location.origin);
    location.replace(next.origin === location.origin ? next : '/');
  } catch (error) {
    $('.problem').textContent = error.message[0].toUpperCase() + error.message.slice(1);
  }
}

const rows = () => [...document.querySelectorAll('a.row')];

function moveFocus(by) {
  const all = rows();
  all[Math.max(0, Math.min(all.indexOf(document.activeElement) + by, all.length - 1))]?.focus({focusVisible: true});
}

function startSearch() {
  const field = $('input[type=search]');
  field?.focus();
  field?.select();
}

let previousKey;

function keyPressed(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || $('dialog[open]')) return;
  if (event.target.matches('input, select')) {
    if (event.key === 'Escape') event.target.blur();
    else if (event.key === 'ArrowDown' && event.target.matches('input')) moveFocus(1);
    return;
  }
  const section = previousKey === 'g' && [...document.querySelectorAll('[data-key]')].find((link) => link.dataset.key === event.key);
  previousKey = event.key;
  const action = section ? () => section.click() : {
    '/': startSearch, '?': () => $('#keys').showModal(),
    j: () => moveFocus(1), k: () => moveFocus(-1), t: switchTheme,
  }[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
}

function clicked({target}) {
  const button = target.closest('[data-post]');
  if (button) act(button);
  else if (!target.closest('a') && getSelection().isCollapsed) target.closest('tr')?.querySelector('a.row')?.click();
}

function pointed({target: {dataset}, clientX, clientY}) {
  const tip = $('#tip');
  tip.hidden = !dataset?.tip;
  if (tip.hidden) return;
  tip.textContent = `${timeFormats.moment.format(new Date(dataset.when))}\n${dataset.tip}`;
  tip.style.left = `${Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${clientY - tip.offsetHeight - 12}px`;
}

function startSignIn(form) {
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    signIn($('#token').value);
  });
  // The ticket is in the fragment, which no server or proxy logs.
  const ticket = location.hash.slice(1);
  if (ticket) {
    history.replaceState(null, '', location.pathname + location.search);
    signIn(ticket);
  }
}

addEventListener('DOMContentLoaded', () => {
  if ($('#sign-in')) return startSignIn($('#sign-in'));
  if (!$('#live')) return;
  showLocalTimes(document);
  $('#live').addEventListener('click', togglePause);
  $('#theme').addEventListener('click', switchTheme);
  $('#help').addEventListener('click', () => $('#keys').showModal());
  $('#sign-out').addEventListener('click', () => call('DELETE', '/v1/session').finally(() => location.assign('/sign-in')));
  addEventListener('keydown', keyPressed);
  addEventListener('pointermove', pointed);
  $('main').addEventListener('click', clicked);
  $('main').addEventListener('input', ({target}) => filterChanged(target.form));
  $('main').addEventListener('submit', (event) => event.preventDefault());
  setTimeout(keepLive, refreshEveryMs);
});
