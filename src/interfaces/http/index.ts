export type { Authenticate, HttpConfig, HttpLimits, JwtConfig, Principal, Right } from '../../config/http-config.js';
export { type HttpApi, httpApi } from './http-api.js';
export type { OwnRoutes } from './own-routes.js';
export { type RunningServer, type ServeOptions, serve } from './serve.js';
