// npm runs this after an install in the checkout, which is also how it builds the package from a git URL.
import { buildIfStale } from './build.js';

buildIfStale();
