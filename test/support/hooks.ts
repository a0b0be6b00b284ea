import { stopLab } from './lab-process.ts';

export const mochaHooks = { afterAll: stopLab };
