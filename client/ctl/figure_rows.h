/* How each of the daemon's figures is shown, in the table and to Prometheus. */
#ifndef CTL_FIGURE_ROWS_H
#define CTL_FIGURE_ROWS_H

struct figure_row {
    const char *name;
    const char *sample;  /* the metric and its labels; NULL for a sum of other samples */
    const char *help;    /* on the first sample of a metric */
    const char *limit;   /* the figure that is its budget */
    const char *heading; /* on the first row of a group */
};

/* It ends with a row that has no name. */
extern const struct figure_row figure_rows[];

/* NULL for a figure of a later release. */
const struct figure_row *figure_row_find(const char *name);

#endif
