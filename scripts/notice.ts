/** The first line of each generated file whose format allows a comment. */
export const generatedNotice = (source?: string) =>
  `Generated ${source ? `from ${source} ` : ''}by \`npm run generate\`. Do not edit.`;
