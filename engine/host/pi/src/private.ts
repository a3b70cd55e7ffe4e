const tag = /<\s*(\/?)\s*private(?:\s[^<>]*)?>/gi;
const endsInWord = /(?:[\p{L}\p{N}_]|::)$/u;

interface Span {
  start: number;
  end: number;
}

/** Puts a mark in place of each private span. Spans nest, and one that is never closed hides all that follows. */
export function withoutPrivate(text: string): string {
  let kept = "";
  let from = 0;
  for (const span of findSpans(text).spans.sort((a, b) => a.start - b.start)) {
    if (span.start >= from) {
      kept += `${text.slice(from, span.start)}[REDACTED]`;
    }
    from = Math.max(from, span.end);
  }
  return kept + text.slice(from);
}

export function hasPrivateSpan(text: string): boolean {
  return findSpans(text).spans.length > 0;
}

export function hasUnclosedSpan(text: string): boolean {
  return findSpans(text).unclosed;
}

/** A tag that reads as a type, as in PKey<Private>, opens a span only if a closing tag is left over for it. */
function findSpans(text: string): { spans: Span[]; unclosed: boolean } {
  const spans: Span[] = [];
  const open: number[] = [];
  const openAsType: number[] = [];
  for (const match of text.matchAll(tag)) {
    if (match[1] === "") {
      const isGlued = endsInWord.test(text.slice(Math.max(match.index - 2, 0), match.index));
      const readsAsType = isGlued && match[0] !== match[0].toLowerCase();
      (readsAsType ? openAsType : open).push(match.index);
      continue;
    }
    const start = open.pop() ?? openAsType.pop();
    if (start !== undefined) {
      spans.push({ start, end: match.index + match[0].length });
    }
  }
  const [unclosed] = open;
  if (unclosed !== undefined) {
    spans.push({ start: unclosed, end: text.length });
  }
  return { spans, unclosed: unclosed !== undefined };
}
