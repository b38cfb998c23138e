/* Gathers every object and attribute of one version of a file: see tools_survey. */
#pragma once

#include "h5ctools.h"

int survey_take(h5c_client *client, const char *path, struct survey **survey);
void survey_free(struct survey *survey);
