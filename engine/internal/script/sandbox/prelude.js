// Gives a script Mimir, console, input and the objects of outside servers. The parent trusts nothing that comes from here.
(names, objects, input) => {
  const { stringify, parse: parseRounding, rawJSON } = JSON;
  const post = globalThis.__send;
  const send = (message) => post(stringify(message, faithful));
  const trace = (error) => String(error?.stack ?? "").slice(0, 2000);
  delete globalThis.__send;

  // An integer that a number cannot hold is read as a BigInt, and written with all its digits.
  const mayBeUnsafe = /\d{16}|\d[eE]\+?\d\d+\b/;
  const readAsFloats = new Set();
  const exactly = (value, source) => {
    if (typeof value !== "number" || source === undefined || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
    if (/^-?\d+$/.test(source)) return BigInt(source);
    readAsFloats.add(value);
    return value;
  };
  const parse = (text, reviver) => {
    if (!mayBeUnsafe.test(text)) return parseRounding(text, reviver);
    return parseRounding(text, function (key, value, context) {
      const exact = exactly(value, context.source);
      return typeof reviver === "function" ? reviver.call(this, key, exact, context) : exact;
    });
  };
  const withDigits = (value) => (typeof value === "bigint" ? rawJSON(String(value)) : value);
  JSON.parse = parse;
  JSON.stringify = (value, replacer, space) => {
    if (Array.isArray(replacer)) return stringify(value, replacer, space);
    const replace = function (key, member) {
      const replaced = typeof replacer === "function" ? replacer.call(this, key, member) : member;
      return withDigits(refuseRounded(replaced));
    };
    return stringify(value, replace, space);
  };
  // From 1e21 on, a number is written with an exponent, and so does not pass for an integer.
  const refuseRounded = (value) => {
    const size = typeof value === "number" ? Math.abs(value) : 0;
    if (size > Number.MAX_SAFE_INTEGER && size < 1e21 && !readAsFloats.has(value)) {
      throw new RangeError(`${value} is past 2^53, so it may have been rounded; use a BigInt or a string`);
    }
    return value;
  };

  // The interpreter tells nobody of a rejection that nothing handles. Scripts are compiled to use only this Promise.
  const unhandled = new Map();
  const heeded = new WeakSet();
  let watching = false;
  class Promise extends globalThis.Promise {
    constructor(executor) {
      super(executor);
      if (watching) return;
      watching = true;
      super.then(undefined, (error) => heeded.has(this) || unhandled.set(this, error));
      watching = false;
    }
    then(...handlers) {
      heeded.add(this);
      unhandled.delete(this);
      return super.then(...handlers);
    }
  }
  globalThis.Promise = Promise;
  const shorten = (text) => (text.length > 4000 ? `${text.slice(0, 4000)}…` : text);
  const fail = (error) => send({ kind: "fault", text: shorten(show(error)), stack: trace(error) });
  globalThis.__finish = () => void [...unhandled.values()].slice(0, 1).forEach(fail);

  const waiting = new Map();
  let calls = 0;
  const call = (name) => (value = {}) =>
    new Promise((resolve, reject) => {
      const error = new Error(); // made now, for the line of the call
      send({ kind: "call", id: calls + 1, text: name, value, stack: trace(error) });
      waiting.set(++calls, { resolve, reject, error, name });
    });
  const fullName = (name) => (name.includes(".") ? name : `Mimir.${name}`);
  globalThis.__settle = (text) => {
    const reply = parse(text);
    const { resolve, reject, error, name } = waiting.get(reply.id);
    waiting.delete(reply.id);
    if (reply.failed) reject(Object.assign(error, { message: `${fullName(name)}: ${reply.text}`, code: reply.code }));
    else resolve(reply.value);
  };

  const plain = (_, value) => {
    if (typeof value === "bigint") return withDigits(value);
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    if (value instanceof Promise) return "[a promise; await it]";
    return value instanceof Error ? String(value) : value;
  };
  // What leaves the script must arrive as it is.
  const faithful = (key, value) => {
    if (typeof value === "number" && !Number.isFinite(value)) throw new RangeError(`JSON cannot hold ${value}`);
    return plain(key, refuseRounded(value));
  };
  const show = (value) => {
    if (typeof value !== "object" || value instanceof Error) return String(value);
    try {
      return stringify(value, plain);
    } catch {
      return "[an object that holds itself]";
    }
  };
  const print = (failed) => (...values) => void send({ kind: "log", failed, text: values.map(show).join(" ") });

  globalThis.Mimir = globalThis.__Mimir = Object.fromEntries(names.map((name) => [name, call(name)]));
  for (const object of objects ?? []) {
    const isFunction = (member) => typeof member === "string" && member !== "then" && member !== "toJSON";
    const get = (_, member) => (isFunction(member) ? call(`${object}.${member}`) : undefined);
    globalThis[object] = new Proxy({}, { get });
  }
  globalThis.console = { log: print(false), info: print(false), debug: print(false), table: print(false), dir: print(false), warn: print(true), error: print(true) };
  globalThis.input = parse(input);

  // A script that declares run() may call it too, and it must not then run twice.
  let watched, started;
  globalThis.__watch = (entry) => (watched = (...values) => (started = [entry(...values)])[0]);
  globalThis.__enter = (entry) => {
    if (started) return started[0];
    if (typeof entry === "function" && (entry === watched || entry === globalThis.__default || calls === 0)) return entry(parse(input));
  };
  globalThis.__start = (main) =>
    main()
      .then((result) => post(`{"kind":"done","value":${stringify(result, faithful) ?? "null"}}`))
      .catch(fail);
}
