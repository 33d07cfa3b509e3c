// Wires a page's theme, times, keys and pointer. The controller draws the pages; no script builds markup.
'use strict';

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

function leaveField(field) {
  if (field.matches('input[type=search]') && field.value) {
    field.value = '';
    filterChanged(field);
  }
  field.blur();
}

let previousKey;

function keyPressed(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || $('dialog[open]')) return;
  if (event.target.matches('input, select, textarea')) {
    if (event.key === 'Escape') leaveField(event.target);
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

function clicked(event) {
  const {target} = event;
  const button = target.closest('button');
  const link = target.closest('a');
  const parameter = link?.closest('[data-parameter]')?.dataset.parameter;
  const elsewhere = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (button?.dataset.post) {
    act(button);
  } else if (button?.dataset.opens) {
    openDialog($(button.dataset.opens));
  } else if (button?.matches('[data-closes]')) {
    button.closest('dialog').close();
  } else if (parameter && !elsewhere) {
    event.preventDefault();
    follow(link, parameter);
  } else if (!link && getSelection().isCollapsed) {
    target.closest('tr')?.querySelector('a.row')?.click();
  }
}

function submitted(event) {
  event.preventDefault();
  if (event.target.dataset.action) submit(event.target);
}

// A finger is wider than a column, so the nearest one answers.
function nearestColumn(plot, x) {
  const distance = (column) => Math.abs(column.getBoundingClientRect().x - x);
  return [...plot.querySelectorAll('.column')].sort((a, b) => distance(a) - distance(b))[0];
}

function hideTip() {
  $('#tip').hidden = true;
  $('.column.chosen')?.classList.remove('chosen');
}

function pointed({target, clientX, clientY, pointerType}) {
  hideTip();
  const plot = target.closest('.plot');
  const column = plot && nearestColumn(plot, clientX);
  if (!column) return;
  const tip = $('#tip');
  const clearance = pointerType === 'touch' ? 40 : 12;
  column.classList.add('chosen');
  tip.textContent = `${timeFormats.moment.format(new Date(column.dataset.when))}\n${column.dataset.tip}`;
  tip.hidden = false;
  tip.style.left = `${Math.max(Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20), 8)}px`;
  tip.style.top = `${Math.max(clientY - tip.offsetHeight - clearance, 8)}px`;
}

addEventListener('DOMContentLoaded', () => {
  addEventListener('click', dropStrayClick, {capture: true});
  $('main').addEventListener('submit', submitted);
  if ($('#sign-in')) {
    addEventListener('hashchange', followSignInLink);
    followSignInLink();
  }
  if (!$('#live')) return;
  showLocalTimes(document);
  $('#live').addEventListener('click', togglePause);
  $('#theme').addEventListener('click', switchTheme);
  $('#help').addEventListener('click', () => $('#keys').showModal());
  $('#sign-out').addEventListener('click', () => signOut($('#sign-out')));
  addEventListener('keydown', keyPressed);
  addEventListener('pointermove', pointed);
  addEventListener('pointerdown', pointed);
  addEventListener('scroll', hideTip);
  addEventListener('popstate', wentBack);
  $('main').addEventListener('click', clicked);
  $('main').addEventListener('input', ({target}) => target.closest('.filters') && filterChanged(target));
  setTimeout(keepLive, refreshEveryMs);
});
