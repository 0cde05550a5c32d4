/** A number as its text, since a JavaScript number rounds integers beyond 2^53. */
export class JsonNumber {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}
