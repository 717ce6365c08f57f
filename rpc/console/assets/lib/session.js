// Who the user is. The server enforces roles; the console only hides what would be refused.

import { current } from "./route.js";

const roles = ["ROLE_READER", "ROLE_ALLOCATOR", "ROLE_TENANT_ADMIN", "ROLE_CLUSTER_ADMIN"];

/** @type {{identity: ?{subject: string, tenant: string, role: string}}} */
export const session = { identity: null };

const atLeast = (role) => roles.indexOf(session.identity?.role) >= roles.indexOf(role);

export const may = {
  allocate: () => atLeast("ROLE_ALLOCATOR"),
  plan: () => atLeast("ROLE_TENANT_ADMIN"),
  administer: () => atLeast("ROLE_CLUSTER_ADMIN"),
};

/** Whether a list of allocations should include other tenants'. */
export const allTenants = () => may.administer() && current().scope.space === "public";
