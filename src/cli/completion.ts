// Shell completion. A shell passes the words before the cursor to `spillway __complete`, which answers from the program's own
// definition. The answer has the form that kubectl expects of a plugin's completer, so one answer serves both.
import { Argument, type Command, type Option } from 'commander';
import { COMPLETION_SCRIPTS, type Shell } from './completion-scripts.ts';
import { examples } from './output.ts';

/** The last line of an answer tells the shell whether to offer file names instead. */
const [FILES, NO_FILES] = [':0', ':4'];

type Candidate = [word: string, description?: string];

const takesValue = (option: Option | undefined): option is Option => !!option && (option.required || option.optional);
const takesPath = ({ flags }: Option): boolean => /<(file|dir|tar)>/.test(flags);
const choicesOf = ({ argChoices = [] }: Option | Argument): Candidate[] => argChoices.map((choice) => [choice]);

function optionsOf(command: Command): Option[] {
  const inherited = command.parent ? optionsOf(command.parent) : [];
  return [...command.createHelp().visibleOptions(command), ...inherited];
}

const optionNamed = (command: Command, flag: string | undefined): Option | undefined =>
  optionsOf(command).find(({ long, short }) => flag !== undefined && (flag === long || flag === short));

/** Follows the finished words to their command. `option` is set if the last of them still lacks its value. */
function positionAfter(program: Command, words: string[]) {
  let command = program;
  let option: Option | undefined;
  let operands = 0;
  for (const word of words) {
    const child = operands === 0 ? command.commands.find((each) => each.name() === word) : undefined;
    if (takesValue(option)) option = undefined;
    else if (word.startsWith('-')) option = optionNamed(command, word);
    else if (child) command = child;
    else operands++;
  }
  return { command, option, operands };
}

function candidatesAfter(command: Command, operands: number, typed: string): Candidate[] {
  const help = command.createHelp();
  if (typed.startsWith('-')) return optionsOf(command).map(({ long = '', description }) => [long, description]);
  const argument = command.registeredArguments[operands];
  if (argument) return choicesOf(argument);
  const children = operands === 0 ? command.commands : [];
  return children.map((child) => [child.name(), help.subcommandDescription(child)]);
}

/** The last word is the one under the cursor, and may be empty. After `--flag=`, the candidates are values alone. */
export function completionsFor(program: Command, words: string[]): string[] {
  const last = words.at(-1) ?? '';
  const { command, operands, option: earlier } = positionAfter(program, words.slice(0, -1));
  const [, flag, value] = (!takesValue(earlier) && /^(--[^=]+)=(.*)$/s.exec(last)) || [];
  const option = flag ? optionNamed(command, flag) : earlier;
  if (takesValue(option) && takesPath(option)) return [FILES];
  const typed = value ?? last;
  const candidates = takesValue(option) ? choicesOf(option) : flag ? [] : candidatesAfter(command, operands, typed);
  const matching = new Map(
    candidates.flatMap(([word, description]) => (word.startsWith(typed) ? [[word, description]] : [])),
  );
  return [...[...matching].map(([word, description]) => (description ? `${word}\t${description}` : word)), NO_FILES];
}

export function addCompletionCommand(program: Command): void {
  program
    .command('completion')
    .summary('print the script that completes commands and flags in a shell')
    .description(
      'Print the script that completes the commands and flags of "spillway" in a shell. "kubectl spillway" needs only kubectl\'s own completion.',
    )
    .addArgument(new Argument('<shell>', 'the shell').choices(Object.keys(COMPLETION_SCRIPTS)))
    .addHelpText(
      'after',
      examples(
        `${program.name()} completion bash > ~/.local/share/bash-completion/completions/spillway`,
        `${program.name()} completion zsh > "\${fpath[1]}/_spillway"`,
        `${program.name()} completion fish > ~/.config/fish/completions/spillway.fish`,
      ),
    )
    .action((shell: Shell) => console.log(COMPLETION_SCRIPTS[shell]));
}
