// A model's Markdown, as elements. No text becomes markup, and nothing is fetched or linked: an address
// that the browser followed would carry material past the gate.

import { lexer, type MarkedToken, type Token } from "marked";
import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";

/** A longer text would take the lexer too long. */
const LONGEST = 100_000;

export const Markdown = ({ text }: { text: string }): JSX.Element => (
  <div class="prose">{useMemo(() => formatted(text) ?? <p>{text}</p>, [text])}</div>
);

function formatted(text: string): ComponentChildren {
  try {
    return text.length > LONGEST ? null : all(lexer(text));
  } catch {
    // It is nested deeper than the stack allows.
    return null;
  }
}

const all = (tokens: Token[]): ComponentChildren => tokens.map((token) => one(token as MarkedToken));

function one(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return <h4>{all(token.tokens)}</h4>;
    case "blockquote":
      return <blockquote>{all(token.tokens)}</blockquote>;
    case "list": {
      const items = token.items.map((item) => <li>{all(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "table":
      return (
        <table>
          <tr>
            {token.header.map((cell) => (
              <th>{all(cell.tokens)}</th>
            ))}
          </tr>
          {token.rows.map((row) => (
            <tr>
              {row.map((cell) => (
                <td>{all(cell.tokens)}</td>
              ))}
            </tr>
          ))}
        </table>
      );
    case "code":
      return <pre>{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "strong":
      return <strong>{all(token.tokens)}</strong>;
    case "em":
      return <em>{all(token.tokens)}</em>;
    case "del":
      return <del>{all(token.tokens)}</del>;
    case "link":
      return token.text === token.href ? token.href : [all(token.tokens), ` (${token.href})`];
    case "text":
      return token.tokens ? all(token.tokens) : token.text;
    case "escape":
      return token.text;
    case "br":
      return <br />;
    case "hr":
      return <hr />;
    default:
      return token.raw;
  }
}
