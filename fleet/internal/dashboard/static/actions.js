// Calls the controller's API for buttons and forms, and says plainly what came of it.
'use strict';

// A controller waits 30 s for a leader before it answers.
const actionPatienceMs = 40000;

const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? '' : '.');

// Failure has a message for the user. Its status is 0 unless the controller itself answered.
class Failure extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

// call takes a route such as 'POST /v1/labels'. It returns the answer, or throws a Failure.
async function call(route, body) {
  const [method, path] = route.split(' ');
  let response;
  try {
    response = await fetch(path, {
      method,
      headers: {'Content-Type': 'application/json'},
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(actionPatienceMs),
    });
  } catch (error) {
    if (error.name === 'TimeoutError') {
      throw new Failure(`The controller has not answered in ${actionPatienceMs / 1000} s, and may yet do it. See what the page shows before you try again.`);
    }
    throw new Failure('The controller cannot be reached. Check your network, and that edgectl serve is running, then try again.');
  }
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer !== undefined) return answer;
  if (typeof answer?.error !== 'string') {
    throw new Failure(`A proxy answered in the controller's place, with status ${response.status}. Check that edgectl serve is running and that the proxy reaches it, then try again.`);
  }
  if (response.status === 401 && path !== '/v1/session') {
    throw new Failure('You are no longer signed in: your session has ended, or your access was revoked. Sign in again.', response.status);
  }
  throw new Failure(sentence(answer.error), response.status);
}

// ask resolves to whether the user agreed. With no label for the second button, it only tells.
function ask(title, text, label) {
  const dialog = $('#confirm');
  const [cancel, agree] = dialog.querySelectorAll('button');
  dialog.querySelector('h2').textContent = title;
  dialog.querySelector('p').textContent = text;
  cancel.textContent = label ? 'Cancel' : 'Close';
  agree.textContent = label;
  agree.hidden = !label;
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener('close', () => resolve(dialog.returnValue === 'yes'), {once: true}));
}

// report tells the user of a Failure. Only a refusal proves that nothing was done.
function report(button, failure) {
  const refused = failure.status >= 400 && failure.status < 500;
  return ask(`“${button.textContent}” ${refused ? 'was refused' : 'was not confirmed'}`, failure.message);
}

// whileBusy shows the button as busy during the work, and so it takes no clicks.
async function whileBusy(button, work) {
  button.setAttribute('aria-busy', 'true');
  try {
    return await work();
  } finally {
    button.removeAttribute('aria-busy');
  }
}

// act does what a button's data-post says, with any data-method and data-body, after its data-question if it has one.
// With data-leads-to, it then opens the page of what it has made.
async function act(button) {
  const {post, question, leadsTo, method = 'POST', body} = button.dataset;
  if (question && !(await ask(`${button.textContent}?`, question, button.textContent))) return;
  try {
    await whileBusy(button, async () => {
      const answer = await call(`${method} ${post}`, body && JSON.parse(body));
      if (leadsTo) location.assign(leadsTo + answer.id);
      else await refresh();
    });
  } catch (failure) {
    await report(button, failure);
    refresh();
  }
}

// The second click of a double click would land on whatever the first has brought up.
function dropStrayClick(event) {
  const button = event.target.closest('button');
  if (button && (event.detail > 1 || button.matches('[aria-busy], [aria-disabled]'))) {
    event.preventDefault();
    event.stopPropagation();
  }
}

function parseLabels(text) {
  const labels = new Map();
  for (const line of text.split('\n').filter((line) => line.trim())) {
    const parts = line.match(/^([^=:]*)[=:](.*)$/);
    if (!parts) throw new Failure(`“${line}” is not a label. Write one to a line, as in site=north.`);
    labels.set(parts[1].trim().toLowerCase(), parts[2].trim());
  }
  return labels;
}

// Only what the user changed is sent, so that someone else's change to another label stands.
async function saveLabels({dataset, elements: {labels: field}}) {
  const before = parseLabels(field.defaultValue);
  const after = parseLabels(field.value);
  const changed = [...before.keys(), ...after.keys()].filter((key) => before.get(key) !== after.get(key));
  const labels = Object.fromEntries(changed.map((key) => [key, after.get(key) ?? '']));
  if (changed.length) await call('POST /v1/labels', {device: dataset.device, labels});
}

function removeDevice({dataset, elements: {keep}}) {
  return call(`DELETE /v1/devices/${dataset.device}?keep_tokens=${keep.checked}`);
}

function leaveSignIn() {
  const next = new URLSearchParams(location.search).get('next') ?? '/';
  const ours = URL.canParse(next, location.origin) && new URL(next, location.origin).origin === location.origin;
  location.replace(new URL(ours ? next : '/', location.origin));
}

async function signIn({elements: {token}}) {
  await call('POST /v1/session', {token: token.value});
  leaveSignIn();
}

const formActions = {saveLabels, removeDevice, signIn};

// submit does what a form's data-action names. A failure shows in the form, which keeps what was typed.
async function submit(form) {
  const problem = form.querySelector('.problem');
  const button = form.querySelector('[type=submit]');
  const dialog = form.closest('dialog');
  problem.textContent = '';
  try {
    await whileBusy(button, () => formActions[form.dataset.action](form));
  } catch (failure) {
    problem.textContent = failure.message;
    if (dialog && !dialog.open) report(button, failure);
    return;
  }
  if (dialog) {
    dialog.close();
    refresh();
  }
}

function openDialog(dialog) {
  dialog.querySelector('form').reset();
  dialog.querySelector('.problem').textContent = '';
  dialog.showModal();
}

// The ticket is in the fragment, which no server or proxy logs.
function followSignInLink() {
  const form = $('#sign-in');
  const ticket = location.hash.slice(1);
  if (ticket.startsWith('edged')) {
    history.replaceState(null, '', location.pathname + location.search);
    form.elements.token.value = ticket;
    submit(form);
  } else if ('signedIn' in form.dataset) {
    leaveSignIn();
  }
}

async function signOut(button) {
  try {
    await whileBusy(button, () => call('DELETE /v1/session'));
  } catch (failure) {
    if (failure.status !== 401) return ask('You are still signed in', failure.message);
  }
  location.assign('/sign-in');
}
