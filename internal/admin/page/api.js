const tokenKey = 'tablefeed.token';

// A server that has gone silent is noticed by the request for the tasks, which is always quick.
const patience = { tasks: 10_000 };

// session is what the requests have found out. lostSince is set while the server is away.
export const session = { token: localStorage.getItem(tokenKey), refused: false, lostSince: null };

export function keepToken(token) {
  Object.assign(session, { token, refused: false });
  if (token) localStorage.setItem(tokenKey, token);
  else localStorage.removeItem(tokenKey);
}

// A SessionError is one that the frame of the page explains already.
export class SessionError extends Error {}

async function request(path, options) {
  const { token } = session;
  let response, reply;
  try {
    response = await fetch(`api/${path}`, { ...options, headers: { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json' } });
    reply = await response.json(); // a proxy's error page is not JSON
  } catch {
    session.lostSince ??= new Date().toISOString();
    throw new SessionError('tablefeed does not answer.');
  }
  session.lostSince = null;
  if (response.status === 401) {
    if (token === session.token) {
      keepToken(null);
      session.refused = true;
    }
    throw new SessionError('The token is no longer right. Sign in again.');
  }
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

export const get = (path, query) => request(query ? `${path}?${new URLSearchParams(query)}` : path, { signal: AbortSignal.timeout(patience[path] ?? 35_000) });
export const post = (path, body = {}) => request(path, { method: 'POST', body: JSON.stringify(body) });
export const named = (kind, name, action) => `${kind}/${encodeURIComponent(name)}/${action}`;
