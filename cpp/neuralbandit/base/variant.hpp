#pragma once

#define NEURALBANDIT_BEGIN namespace neuralbandit {
#define NEURALBANDIT_END }
