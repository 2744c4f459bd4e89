#!/usr/bin/env node
require("./launch.js")("hostcheck-reference");
