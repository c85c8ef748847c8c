// The core is compiled once per instruction set, and several builds may meet in one process.
// An inline namespace for each keeps their symbols and types apart.
#pragma once

#ifndef NEURALBANDIT_VARIANT
#define NEURALBANDIT_VARIANT generic
#endif

#define NEURALBANDIT_BEGIN   \
    namespace neuralbandit { \
    inline namespace NEURALBANDIT_VARIANT {
#define NEURALBANDIT_END \
    }                    \
    }
