// A page has no environment, so run.py rewrites its copy of this file for a run that only checks the harness.
export const QUICK = false;
