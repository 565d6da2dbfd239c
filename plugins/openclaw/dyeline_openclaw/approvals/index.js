// OpenClaw asks for approval of a tool only when a plugin tells it to.
export default {
  id: "approvals",
  register(api) {
    api.on("before_tool_call", ({ toolName }) => {
      if (api.pluginConfig.tools.includes(toolName)) {
        return { requireApproval: { title: toolName, description: toolName, timeoutMs: 1000 } };
      }
    });
  },
};
