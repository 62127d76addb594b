export { default } from "../../../page/eslint.config.js";
