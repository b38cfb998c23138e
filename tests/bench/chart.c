/* Bars grow from 1× on a log scale. The chart has a light ground of its own, to suit any page. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/bench/report.h"

#define WIDTH 860
#define PLOT_LEFT 270
#define PLOT_RIGHT 820
#define PLOT_TOP 76
#define BAR_PITCH 13
#define GROUP_GAP 9
#define FOOT 28

static const char *const colours[N_STATES] = {"#e69f00", "#009e73", "#56b4e9", "#005a9c"};

struct chart {
    FILE *out;
    int lowest, highest; /* powers of ten */
    int bottom;
};

static double x_of(const struct chart *chart, double ratio)
{
    double share = (log10(ratio) - chart->lowest) / (chart->highest - chart->lowest);
    return PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT);
}

static bool starts_group(const struct summary *summary, const struct row *row)
{
    return row == summary->rows || row->job != row[-1].job || row->way != row[-1].way;
}

static void fit(struct chart *chart, const struct summary *summary)
{
    for (const struct row *row = summary->rows; row < summary->rows + summary->n_rows; row++) {
        if (row->is_memory)
            continue;
        double power = log10(row->usual / row->ours);
        chart->lowest = MIN(chart->lowest, (int)floor(power));
        chart->highest = MAX(chart->highest, (int)ceil(power));
        chart->bottom += BAR_PITCH + GROUP_GAP * starts_group(summary, row);
    }
}

static void draw_frame(const struct chart *chart)
{
    fprintf(chart->out,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' fill='#1f2328' "
            "font-family='sans-serif' font-size='13'>\n"
            "<rect width='100%%' height='100%%' rx='8' fill='#f8f9fa'/>\n"
            "<text x='16' y='28' font-size='15' font-weight='bold'>"
            "Speed of h5cached against libhdf5 at its defaults</text>\n"
            "<text x='16' y='48'>Right of 1× is faster.</text>\n",
            WIDTH, chart->bottom + FOOT);
    for (int state = WARM, x = PLOT_RIGHT - 285; state >= COLD; state--, x += 75)
        fprintf(chart->out,
                "<rect x='%d' y='18' width='12' height='12' fill='%s'/>"
                "<text x='%d' y='28'>%s</text>\n",
                x, colours[state], x + 17, state_names[state]);
    for (int power = chart->lowest; power <= chart->highest; power++) {
        double ratio = pow(10, power), x = x_of(chart, ratio);
        fprintf(chart->out, "<path d='M%.1f %dV%d' stroke='%s'/>\n", x, PLOT_TOP, chart->bottom + 4,
                power ? "#d0d7de" : "#1f2328");
        const int heights[] = {PLOT_TOP - 5, chart->bottom + 18};
        for (size_t i = 0; i < LENGTH(heights); i++)
            fprintf(chart->out, "<text x='%.1f' y='%d' text-anchor='middle'>%g×</text>\n", x,
                    heights[i], ratio);
    }
}

static void draw_bar(const struct chart *chart, const struct row *row, int y)
{
    int state = COLD;
    while (state < WARM && state_names[state] != row->state)
        state++;
    double ratio = row->usual / row->ours, even = x_of(chart, 1), end = x_of(chart, ratio);
    fprintf(chart->out,
            "<rect x='%.1f' y='%d' width='%.1f' height='%d' fill='%s'/>"
            "<text x='%.1f' y='%d' font-size='11'>%.*f×</text>\n",
            fmin(even, end), y, fmax(fabs(end - even), 1), BAR_PITCH - 2, colours[state],
            fmax(even, end) + 4, y + BAR_PITCH - 3, decimals_for(ratio), ratio);
}

void report_chart(const struct summary *summary, const char *path)
{
    struct chart chart = {fopen(path, "w"), .lowest = -1, .highest = 1, .bottom = PLOT_TOP};
    if (!chart.out)
        err(EXIT_FAILURE, "%s", path);
    fit(&chart, summary);
    draw_frame(&chart);
    int y = PLOT_TOP;
    for (const struct row *row = summary->rows; row < summary->rows + summary->n_rows; row++) {
        if (row->is_memory)
            continue;
        if (starts_group(summary, row)) {
            y += GROUP_GAP;
            fprintf(chart.out,
                    "<path d='M16 %dH%d' stroke='#e4e8ec'/>"
                    "<text x='16' y='%d' font-weight='bold'>%s</text>"
                    "<text x='155' y='%d'>%s</text>\n",
                    y - GROUP_GAP / 2, PLOT_RIGHT, y + 11, row->job, y + 11, row->way);
        }
        draw_bar(&chart, row, y);
        y += BAR_PITCH;
    }
    fputs("</svg>\n", chart.out);
    if (fclose(chart.out))
        err(EXIT_FAILURE, "%s", path);
}
