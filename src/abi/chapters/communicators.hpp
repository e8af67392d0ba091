// What the entry points of api/functions/communicators.txt use.
#pragma once

#include "abi/entry.hpp"
