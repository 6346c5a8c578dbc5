// Makes a fresh clone ready to run: installs and builds whatever is missing.
import { buildIfStale, root } from './build.js';
import { installIfMissing } from './install.js';

installIfMissing(root);
buildIfStale();
